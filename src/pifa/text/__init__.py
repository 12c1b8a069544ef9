"""Languages, normalisation, tokens, and the spoken forms of written text."""
