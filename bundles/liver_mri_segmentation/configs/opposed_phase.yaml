# Over train.yaml: train on CHAOS's T1 opposed-phase scans alone.

sequence: OutPhase
