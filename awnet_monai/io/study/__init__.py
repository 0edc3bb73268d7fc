"""The output folder: its files, its ledger and results.csv."""
