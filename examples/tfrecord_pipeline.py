"""Train on TFRecord shards. It writes its own, so `tfdata-lsp trace` needs no download."""

import os
import random
import tempfile

import keras
import tensorflow as tf

FEATURES = {
    "image": tf.io.FixedLenFeature([], tf.string),
    "label": tf.io.FixedLenFeature([], tf.int64),
}


def write_shards(folder):
    """Noisy red, green and blue squares."""
    for shard in range(4):
        with tf.io.TFRecordWriter(os.path.join(folder, f"{shard}.tfrecord")) as writer:
            for index in range(60):
                pixels = tf.random.uniform((256, 256, 3)) * 100 + tf.one_hot(index % 3, 3) * 150
                jpeg = tf.io.encode_jpeg(tf.cast(pixels, tf.uint8))
                example = tf.train.Example()
                example.features.feature["image"].bytes_list.value.append(jpeg.numpy())
                example.features.feature["label"].int64_list.value.append(index % 3)
                writer.write(example.SerializeToString())


def parse(record):
    example = tf.io.parse_single_example(record, FEATURES)
    image = tf.io.decode_jpeg(example["image"], channels=3)
    return tf.image.resize(image, (64, 64)) / 255, example["label"]


def augment(image, label):
    image = tf.image.random_flip_left_right(image)
    return image * random.uniform(0.8, 1.0), label


def make_dataset(pattern, batch_size=16):
    files = tf.data.Dataset.list_files(pattern)
    records = files.interleave(tf.data.TFRecordDataset, cycle_length=4)
    examples = records.map(parse).map(augment)
    return examples.batch(batch_size).shuffle(1_000).prefetch(tf.data.AUTOTUNE)


model = keras.Sequential(
    [
        keras.Input((64, 64, 3)),
        keras.layers.GlobalAveragePooling2D(),
        keras.layers.Dense(3, activation="softmax"),
    ]
)
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])

with tempfile.TemporaryDirectory() as folder:
    write_shards(folder)
    train = make_dataset(os.path.join(folder, "*.tfrecord"))
    model.fit(train, epochs=3)
