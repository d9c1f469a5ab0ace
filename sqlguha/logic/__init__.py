"""GUHA's objects: attributes, literals, cedents, tables and rules. No database is known here."""
