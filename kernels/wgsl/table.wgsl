// A hash table of the map, in pages that each fit in one buffer. The hash is that of src/ndt/cell.rs.

@group(1) @binding(0) var<storage, read> page_0: array<Entry>;
@group(1) @binding(1) var<storage, read> page_1: array<Entry>;
@group(1) @binding(2) var<storage, read> page_2: array<Entry>;
@group(1) @binding(3) var<storage, read> page_3: array<Entry>;
@group(1) @binding(4) var<storage, read> page_4: array<Entry>;
const_assert PAGES == 5;

fn entry_at(index: u32) -> Entry {
    if !IS_SPLIT {
        return page_0[index];
    }
    // Each page but the last is as long as the first.
    let page = index / arrayLength(&page_0);
    let at = index % arrayLength(&page_0);
    var entry: Entry;
    switch page {
        case 0: { entry = page_0[at]; }
        case 1: { entry = page_1[at]; }
        case 2: { entry = page_2[at]; }
        case 3: { entry = page_3[at]; }
        default: { entry = page_4[at]; }
    }
    return entry;
}

// The key of a cell, from its floored coordinates. Huge ones are clamped to one beyond any map.
fn key_of(cell: vec3f, origin: vec3i) -> vec3u {
    return bitcast<vec3u>(vec3i(clamp(cell, vec3(-1e9), vec3(1e9)))) + bitcast<vec3u>(origin);
}

fn hash(key: vec3u) -> u32 {
    let sum = key.x * HASH_X + key.y * HASH_Y + key.z * HASH_Z;
    return (sum ^ (sum >> HASH_SHIFT)) * HASH_MIX;
}

// The high word of the product, from halves of 16 bits.
fn slot_of(mixed: u32, slots: u32) -> u32 {
    let a = vec2(mixed & 0xffff, mixed >> 16);
    let b = vec2(slots & 0xffff, slots >> 16);
    let middle = a.y * b.x + ((a.x * b.x) >> 16);
    return a.y * b.y + (middle >> 16) + ((a.x * b.y + (middle & 0xffff)) >> 16);
}

fn next_slot(at: u32, slots: u32) -> u32 {
    return select(at + 1, 0u, at + 1 == slots);
}
