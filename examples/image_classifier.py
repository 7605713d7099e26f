"""Classify flower photos. Three mistakes spoil the training, and none raises an error."""

import keras
import tensorflow as tf
import tensorflow_datasets as tfds

IMAGE_SIZE = (128, 128)
BATCH_SIZE = 32


def resize(image, label):
    image = tf.image.resize(image, IMAGE_SIZE)
    return tf.image.convert_image_dtype(image, tf.float32), label


def augment(image, label):
    return tf.image.random_flip_left_right(image), label


flowers = tfds.load("tf_flowers", split="train", as_supervised=True)
flowers = flowers.map(resize).shuffle(4_000)

validation = flowers.take(700).batch(BATCH_SIZE).prefetch(tf.data.AUTOTUNE)
train = (
    flowers.skip(700)
    .map(augment, num_parallel_calls=tf.data.AUTOTUNE)
    .cache()
    .shuffle(3_000)
    .batch(BATCH_SIZE)
    .prefetch(tf.data.AUTOTUNE)
)

model = keras.Sequential(
    [
        keras.Input((*IMAGE_SIZE, 3)),
        keras.layers.Conv2D(16, 3, strides=2, activation="relu"),
        keras.layers.Conv2D(32, 3, strides=2, activation="relu"),
        keras.layers.GlobalAveragePooling2D(),
        keras.layers.Dense(5, activation="softmax"),
    ]
)
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(train, validation_data=validation, epochs=10)
