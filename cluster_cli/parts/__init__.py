"""A catalog in pieces: groups, blocks and tiles, with one stitcher. It names no method."""
