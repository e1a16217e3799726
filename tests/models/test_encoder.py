import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data
from tokenizers import Tokenizer

from vidkg.models import Encoder, ModelChoice, load_encoder
from vidkg.models.encoder import quantised, unit
from vidkg.models.store import stored_model
from vidkg.models.tokenising import TextTokeniser


def test_few_patches_still_tell_what_a_picture_shows():
    encoder = load_encoder(ModelChoice())
    pictures = {"cat": data.chelsea(), "cup of coffee": data.coffee(), "rocket": data.rocket()}
    prompts = encoder.embed_prompts([f"a photo of a {name}." for name in pictures])
    for patches in (16, 36, None):
        vectors = np.stack([encoder.embed_image(p[..., ::-1], patches) for p in pictures.values()])
        assert (vectors @ prompts.T).argmax(axis=1).tolist() == [0, 1, 2]
        assert np.abs((unit(quantised(vectors)) - vectors) @ prompts.T).max() < 0.005


def test_the_small_tokenizer_gives_the_ids_of_the_whole_one():
    file = stored_model(ModelChoice().encoder, "encoder").folder / "tokenizer.json"
    whole, small = Tokenizer.from_file(str(file)), TextTokeniser(file)

    @settings(max_examples=150, derandomize=True, deadline=None)
    @given(
        st.lists(
            st.sampled_from(["a red lorry", " ", "红色的车", "<eos>", "\n"]) | st.text(max_size=6)
        )
    )
    def check(pieces):
        assert small("".join(pieces)) == whole.encode("".join(pieces)).ids

    check()


def test_eight_bit_weights_leave_the_embedding_as_the_original_model_gives_it():
    model = stored_model(ModelChoice().encoder, "encoder")
    original, converted = Encoder(model, "cpu:0"), load_encoder(ModelChoice())
    for picture, patches in (data.coffee(), 24), (data.astronaut(), None):
        ours, theirs = (e.embed_image(picture[..., ::-1], patches) for e in (converted, original))
        assert ours @ theirs > 0.995
