# The ablations of Huang et al., from scratch.
all: --num_train_epochs 2 --calibrate false --hints false --identity_fraction 0 --eval_strategy no --save_strategy no
Plain: &once {train: wmt-ape-scratch.yaml --use_predictor false --use_copynet false --use_alignment_prior false, seeds: [42], raw_output: true}
Our default: {<<: *once, train: wmt-ape-scratch.yaml}
Our default without the prior: {<<: *once, train: wmt-ape-scratch.yaml --use_alignment_prior false}
Full model: {<<: *once, train: wmt-ape-scratch.yaml --paper_form}
Without interaction: {<<: *once, train: wmt-ape-scratch.yaml --paper_form --interactive false, against: Full model}
Without Predictor: {<<: *once, train: wmt-ape-scratch.yaml --paper_form --use_predictor false, against: Full model}
Without CopyNet: {<<: *once, train: wmt-ape-scratch.yaml --paper_form --use_copynet false, against: Full model}
Without joint training: {<<: *once, train: wmt-ape-scratch.yaml --paper_form --predictor_weight 0 --copy_weight 0, against: Full model}
