from glob import glob

from setuptools import setup

NAME = "ndt_match_ros"

setup(
    name=NAME,
    version="0.1.0",
    packages=[NAME],
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/config", glob("config/*")),
        (f"share/{NAME}/launch", glob("launch/*")),
    ],
    entry_points={
        "console_scripts": [
            f"localizer = {NAME}.localizer:main",
            f"play_scans = {NAME}.play_scans:main",
            f"ndt_scan_matcher = {NAME}.scan_matcher:main",
        ]
    },
)
