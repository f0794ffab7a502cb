"""The measurements behind doc/paper.md."""
