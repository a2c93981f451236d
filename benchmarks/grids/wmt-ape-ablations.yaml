# From t5-small: the plain model, our form, and then every system of Huang et al. in the paper's form.
all: --num_train_epochs 1.6 --max_tokens 6144 --learning_rate 0.001 --eval_strategy no --save_strategy no
Plain: &once {train: wmt-ape-t5.yaml --use_predictor false --use_copynet false, seeds: [42]}
Our default: {<<: *once, train: wmt-ape-t5.yaml}
Multi-source: {<<: *once, train: wmt-ape-t5.yaml --paper_form --interactive false --separate_encoders --use_predictor false --use_copynet false}
Multi-source with CopyNet: {<<: *once, train: wmt-ape-t5.yaml --paper_form --interactive false --separate_encoders --use_predictor false}
Full model: {<<: *once, train: wmt-ape-t5.yaml --paper_form}
Without interaction: {<<: *once, train: wmt-ape-t5.yaml --paper_form --interactive false}
Without Predictor: {<<: *once, train: wmt-ape-t5.yaml --paper_form --use_predictor false}
Without CopyNet: {<<: *once, train: wmt-ape-t5.yaml --paper_form --use_copynet false}
Without joint training: {<<: *once, train: wmt-ape-t5.yaml --paper_form --predictor_weight 0 --copy_weight 0}
Scores in the encoder only: {<<: *once, train: wmt-ape-t5.yaml --paper_form --scores_in_decoder false --scores_in_copynet false}
Alpha 0.5: {<<: *once, train: wmt-ape-t5.yaml --paper_form --predictor_weight 0.5}
Lambda 0.5: {<<: *once, train: wmt-ape-t5.yaml --paper_form --copy_weight 0.5}
