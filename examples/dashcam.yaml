# Nothing but footage and a model's name: no source data and no labels.
# Make round4/report.html to see what happened.
target: {layout: folder, images: dashcam, frame_rate: 1}
model: {name: nvidia/segformer-b5-finetuned-cityscapes-1024-1024}
