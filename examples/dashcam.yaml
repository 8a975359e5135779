# Your model and your footage, with no labels. docs/models.md shows the other ways to name a model.
model: {name: my_model}  # here a Hugging Face folder, trained on Cityscapes
source: {images: dashcam/clear}  # leave this out if the target holds clear stretches too
target: {images: dashcam/fog}
