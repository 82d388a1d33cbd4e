"""The command line: one file a command, each of which parses, calls and shows. All printing is here."""
