# Every translation system and variant. `paper` is the BLEU that Feng et al. gained on zh-en, and on en-de and en-ro.
# All rows with an evaluation module but the first have the paper's two encoders in it.
all: --eval_strategy no --save_strategy no
Transformer: {train: multi30k-baseline.yaml}
Our default: {train: multi30k-evalmt.yaml}
L_c: {train: multi30k-evalmt.yaml --share_evaluator_encoders false, paper: "+1.81, +0.14, +1.15"}
Transformer, the same time: &once {train: multi30k-baseline.yaml --num_train_epochs 35, seeds: [42]}
With RL: {<<: *once, train: multi30k-baseline.yaml --objective rl --phase_switch 0.95, paper: "+0.20, +0.04, +0.15"}
With BOW: {<<: *once, train: multi30k-baseline.yaml --objective bow, paper: "+0.41, +0.14, +0.10"}
L_KL: {<<: *once, train: multi30k-evalmt.yaml --share_evaluator_encoders false --guidance kl, paper: "+0.88, +0.34, +0.59"}
Without faithfulness: {<<: *once, train: multi30k-evalmt.yaml --share_evaluator_encoders false --use_faithfulness false, paper: "+0.88"}
Without L_c: {<<: *once, train: multi30k-evalmt.yaml --share_evaluator_encoders false --guidance none, paper: "+0.55"}
Soft guidance: {<<: *once, train: multi30k-evalmt.yaml --share_evaluator_encoders false --guidance soft}
Reference as past: {<<: *once, train: multi30k-evalmt.yaml --share_evaluator_encoders false --evaluator_past reference}
Reward of the reference: {<<: *once, train: multi30k-evalmt.yaml --share_evaluator_encoders false --reward_of reference}
Two evaluator layers: {<<: *once, train: multi30k-evalmt.yaml --share_evaluator_encoders false --evaluator_layers 2}
Early switch: {<<: *once, train: multi30k-evalmt.yaml --share_evaluator_encoders false --phase_switch 0.4}
