"""Finds a scan in a map, with no guess: python examples/localize.py data/map.pcd data/scan.pcd"""

import sys

import ndt_match

if len(sys.argv) != 3:
    sys.exit(f"usage: {sys.argv[0]} MAP SCAN")

matcher = ndt_match.Matcher(sys.argv[1])
found = matcher.align(ndt_match.read_cloud(sys.argv[2]))
if found.status != "localized":
    sys.exit(f"not trusted: {found.reason}")
print("localized at {:.2f} {:.2f} {:.2f}".format(*found.pose[:3, 3]))
