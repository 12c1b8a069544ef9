"""What `--no-text` may show: only what the user named or a fixed list allows. Every other name gets a label."""
