# A student of wmt-ape-t5.yaml, which is trained first. `hf-evalmt distill` does the same from a trained teacher.
task: post-editing
train: ${EVALMT_DATA}/wmt-ape-en-de/train
dev: ${EVALMT_DATA}/wmt-ape-en-de/dev
tokenized: true
init_from: wmt-ape-t5.yaml
student_size: 0.5
eval_strategy: no
save_steps: 0.125
output_dir: runs/wmt-ape-student
