"""Finding and pairing files: layouts, names, lists and splits. No picture is decoded here."""
