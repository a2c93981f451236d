# The copy modules in a student with two decoder layers. Its teacher is runs/wmt-ape-t5, which must exist.
all: >-
  --init_from runs/wmt-ape-t5 --student_size 0.25 --decoder_layers 2 --num_train_epochs 0.08
  --calibrate false --hints false --save_strategy no
Our default: &once {train: wmt-ape-student.yaml, seeds: [42], raw_output: true}
Plain: {<<: *once, train: wmt-ape-student.yaml --use_predictor false --use_copynet false}
With the alignment prior: {<<: *once, train: wmt-ape-student.yaml --use_alignment_prior true --gate_bias 0}
Without CopyNet: {<<: *once, train: wmt-ape-student.yaml --use_copynet false}
Without Predictor: {<<: *once, train: wmt-ape-student.yaml --use_predictor false}
Without interaction: {<<: *once, train: wmt-ape-student.yaml --interactive false}
Without joint training: {<<: *once, train: wmt-ape-student.yaml --predictor_weight 0 --copy_weight 0}
