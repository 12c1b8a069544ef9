"""Time and peak memory of every command and its Python function, compared with the fastest alternative tool."""
