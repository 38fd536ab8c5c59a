"""Reading source code: symbols, references and scopes."""
