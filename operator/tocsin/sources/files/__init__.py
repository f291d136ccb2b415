"""The sources that watch a folder, here or on another machine."""
