# Over train.yaml: train on all three of CHAOS's sequences. The first one's reference names the clusters.

sequence: [InPhase, OutPhase, T2SPIR]
