"""Tell good film reviews from bad ones, with three mistakes in how the data is loaded."""

import keras
import tensorflow as tf
import tensorflow_datasets as tfds

VOCABULARY_SIZE = 10_000
BATCH_SIZE = 64

train, validation = tfds.load(
    "imdb_reviews", split=["train[:90%]", "train[80%:]"], as_supervised=True
)
test = tfds.load("imdb_reviews", split="testing", as_supervised=True)

train = train.shuffle(buffer_size=100)
train = train.batch(BATCH_SIZE).prefetch(tf.data.AUTOTUNE)
validation = validation.batch(BATCH_SIZE).prefetch(tf.data.AUTOTUNE)
test = test.batch(BATCH_SIZE).prefetch(tf.data.AUTOTUNE)

vectorize = keras.layers.TextVectorization(VOCABULARY_SIZE, output_sequence_length=200)
vectorize.adapt(train.map(lambda text, label: text))

model = keras.Sequential(
    [
        vectorize,
        keras.layers.Embedding(VOCABULARY_SIZE, 16),
        keras.layers.GlobalAveragePooling1D(),
        keras.layers.Dense(1, activation="sigmoid"),
    ]
)
model.compile("adam", "binary_crossentropy", metrics=["accuracy"])
model.fit(train, validation_data=validation, epochs=5)
model.evaluate(test)
