# Over train.yaml: the shipped model's recipe. It reads every scan's label, in all three of CHAOS's sequences.

labelled: null
sequence: [InPhase, OutPhase, T2SPIR]
epochs: 120
