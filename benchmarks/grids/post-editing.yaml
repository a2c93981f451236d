# A post-editor from each recipe for real triplets, tested against its unedited MT.
Neural: &alone {train: wmt-ape-nmt.yaml, seeds: [42], against: null}
t5-small: {<<: *alone, train: wmt-ape-t5.yaml}
t5-small, plain: {<<: *alone, train: wmt-ape-t5.yaml --use_predictor false --use_copynet false}
t5-base: {<<: *alone, train: wmt-ape-t5-base.yaml}
From scratch: {<<: *alone, train: wmt-ape-scratch.yaml}
MLQE-PE en-de: {<<: *alone, train: mlqe-pe-en-de.yaml}
MLQE-PE ro-en: {<<: *alone, train: mlqe-pe-ro-en.yaml}
MLQE-PE en-zh: {<<: *alone, train: mlqe-pe-en-zh.yaml}
