"""JIT compilation, threading, progress reporting and size limits."""
