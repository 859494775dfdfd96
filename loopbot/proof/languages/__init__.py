"""All that is known of a language is in one file here."""
