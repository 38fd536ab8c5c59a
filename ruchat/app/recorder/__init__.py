"""The flight recorder: replay, diagnosis and traces, all from the journal."""
