// Twin of src/ndt/cell.rs, and the hash table in which cells are summed.
#pragma once
#include "symmetric.cuh"

typedef Array<i32, 3> Key;

DEVICE bool operator==(Key a, Key b) {
    return ((a.at[0] ^ b.at[0]) | (a.at[1] ^ b.at[1]) | (a.at[2] ^ b.at[2])) == 0;
}

DEVICE Key offset_key(Key key, Key offset) {
    EACH (axis, 3) key.at[axis] = i32(u32(key.at[axis]) + u32(offset.at[axis]));
    return key;
}

DEVICE u32 hash(Key key) {
    u32 sum = u32(key.at[0]) * HASH_X + u32(key.at[1]) * HASH_Y + u32(key.at[2]) * HASH_Z;
    return (sum ^ (sum >> HASH_SHIFT)) * HASH_MIX;
}

DEVICE u32 slot_of(u32 hash, u32 slots) { return u32(u64(hash) * slots >> 32); }
DEVICE u32 next_slot(u32 slot, u32 slots) { return slot + 1 == slots ? 0 : slot + 1; }

struct Cell {
    Key key;
    u32 count;
    u64 sum[3];
    u64 products[6];
};
constexpr u32 CELL_WORDS = sizeof(Cell) / 8;

DEVICE Cell in_parent(const Cell& cell, u32 level) {
    Cell term = cell;
    u64 shift[3];
    EACH (axis, 3) {
        shift[axis] = u64(cell.key.at[axis] & 1) << (LOCAL_BITS + level);
        term.sum[axis] += cell.count * shift[axis];
        term.key.at[axis] >>= 1;
    }
    EACH (entry, 6) {
        int a = row_of(entry), b = column_of(entry);
        term.products[entry] += shift[a] * cell.sum[b] + shift[b] * term.sum[a];
    }
    return term;
}

// Starts as zeros. A key is stored with its sign bits flipped, so that no cell's is zero.
struct CellTable {
    Cell* cells;
    u64 slots;
};
constexpr u32 MAX_PROBES = 256;

DEVICE Key flipped(Key key) {
    EACH (axis, 3) key.at[axis] = i32(u32(key.at[axis]) ^ 0x80000000u);
    return key;
}

// Sets `word` to `value` if it is zero, and returns what it held.
template <class Word>
DEVICE Word claim(Word* word, Word value) {
    Word held = *(volatile Word*)word;
    return held != 0 ? held : atomicCAS(word, Word(0), value);
}

enum class Added { to_old, to_new, no_room };

// A key is too long for one atomic, so a slot is taken in two steps: x and y, then z. Whoever
// loses either step moves on, and so nobody waits.
DEVICE Added add_to(CellTable table, const Cell& term) {
    Key key = flipped(term.key);
    u64 xy = u32(key.at[0]) | u64(u32(key.at[1])) << 32;
    u32 z = key.at[2], slot = slot_of(hash(term.key), u32(table.slots));
    for (u32 probe = 0; probe < MAX_PROBES; ++probe, slot = next_slot(slot, u32(table.slots))) {
        Cell* cell = table.cells + slot;
        u64 held_xy = claim((u64*)cell, xy);
        if (held_xy != 0 && held_xy != xy) continue;
        u32 held_z = claim((u32*)&cell->key.at[2], z);
        if (held_z != 0 && held_z != z) continue;
        atomicAdd(&cell->count, term.count);
        EACH (axis, 3) atomicAdd(&cell->sum[axis], term.sum[axis]);
        EACH (entry, 6) atomicAdd(&cell->products[entry], term.products[entry]);
        return held_z == 0 ? Added::to_new : Added::to_old;
    }
    return Added::no_room;
}
