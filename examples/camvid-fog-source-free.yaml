# No source data: adapt the model that camvid-fog.yaml trained, from its weights alone.
# Copy that run's round0/model.safetensors to weights/camvid-day.safetensors first.
classes: camvid
target: {layout: folder, images: camvid/fog/train/images, labels: camvid/fog/train/labels}
test:
  fog: {layout: folder, images: camvid/fog/test/images, labels: camvid/fog/test/labels}
model: {checkpoint: weights/camvid-day.safetensors}
augment: {crop: [224, 288]}
train: {steps: 60}
