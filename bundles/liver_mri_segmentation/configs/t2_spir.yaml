# Over train.yaml: train on CHAOS's T2-SPIR scans alone.

sequence: T2SPIR
