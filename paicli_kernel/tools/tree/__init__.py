"""The walk behind `grep`, `find` and `ls`: what git ignores, globs, and matching lines."""
