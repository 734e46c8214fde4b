import json
import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import sounds
import soxr
from speech_support import spoken

from narcp_ros.orders.order import OrderRefused
from narcp_ros.orders.speech.compiled import SOURCE_FILES, compiled_whisper, fetch_whisper
from narcp_ros.orders.speech.hearing import Heard, Hearer, begins_again, placed, sure_guesses
from narcp_ros.orders.speech.sound import prepared, read_sound
from narcp_ros.orders.speech.spectrum import RATE_HZ, log_mel
from narcp_ros.orders.speech.vocabulary import STRANGE, Vocabulary
from narcp_ros.orders.speech.voice import Voice
from narcp_ros.orders.speech.whisper import Transcript, Whisper
from narcp_ros.support.errors import NarcpError

ORDER = "Follow the cyclist at ten metres."
TARGETS = ("red_van", "cyclist")


@pytest.fixture(scope="module")
def hear():
    hearer = Hearer("base.en")
    return lambda sound, targets=TARGETS: hearer.hear(prepared(sound[:, None], RATE_HZ), targets)[0]


def tone(seconds, rate_hz=RATE_HZ):
    return 0.2 * np.sin(2 * np.pi * 440 * np.arange(round(seconds * rate_hz)) / rate_hz)


def test_the_spectrum_and_the_graphs_agree_with_transformers():
    import torch
    from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

    source, sound = fetch_whisper("tiny"), spoken(ORDER)
    features = WhisperFeatureExtractor()(sound, sampling_rate=RATE_HZ).input_features[0]
    filled = np.pad(sound, (0, 30 * RATE_HZ - len(sound)))
    np.testing.assert_allclose(log_mel(filled, 80), features, atol=1e-3)

    ours = Whisper(compiled_whisper("tiny"))
    encoded, tokens, past, rows = ours.encode(sound, 30), list(ours.opening), None, []
    for _ in range(8):
        logits, past = ours.extend(encoded, tokens[-1:] if past else tokens, past)
        rows.append(logits[0])
        tokens.append(int(logits.argmax()))
    model = WhisperForConditionalGeneration.from_pretrained(source)
    with torch.no_grad():
        theirs = model(torch.tensor(features)[None], decoder_input_ids=torch.tensor([tokens[:-1]]))
    expected, found = theirs.logits[0, -8:].softmax(-1), torch.tensor(np.array(rows)).softmax(-1)
    assert (expected - found).abs().max() < 0.15  # ours is in 8 bits
    assert expected.max() > 0.9  # so two flat guesses cannot agree


def test_an_order_is_heard_through_rotor_noise(hear):
    clean = spoken(ORDER)
    noisy = sounds.mixed(clean, sounds.rotors(len(clean), np.random.default_rng(0)), 15)
    assert hear(noisy).lower().startswith("follow the cyclist at 10 m")


def test_the_targets_names_spell_what_is_heard(hear):
    assert "Katharyn" in hear(spoken("Follow Catherine at ten metres."), ["Katharyn"])


@pytest.mark.parametrize("kind", ["hiss", "wind", "rotors", "babble"])
def test_noise_gives_no_words(hear, kind):
    rng, talk = np.random.default_rng(0), ("I had a sandwich.", "It may rain later.", "Is it hers?")
    sound = {
        "hiss": lambda: rng.normal(0, 0.001, 2 * RATE_HZ),
        "wind": lambda: sounds.wind(3 * RATE_HZ, rng),
        "rotors": lambda: sounds.rotors(RATE_HZ, rng),
        "babble": lambda: sounds.babble([spoken(words) for words in 2 * talk], rng),
    }[kind]()
    with pytest.raises(OrderRefused):
        hear(sound)


@pytest.mark.parametrize(
    ("plain", "hinted", "chance", "words"),
    [
        ("Follow Henry Vetter.", "Follow Henrietta.", 0.9, "Follow Henrietta."),
        ("Lovely, cheers.", "Red van, cyclist.", 0.9, "Lovely, cheers."),  # an echo
        ("Follow the vandal.", "Follow the", 0.9, "Follow the vandal."),
        ("Stop there.", "Shop there.", 0.9, "Stop there."),
        ("Stop by the fan.", "Stop by the van.", 0.005, "stop"),
        ("Land by the fan.", "Land by the van.", 0.005, None),
    ],
)
def test_hints_only_respell_and_unsure_words_can_only_stop(plain, hinted, chance, words):
    both = [Transcript(text, 0.8, chance, ended=True) for text in (plain, hinted)]
    heard = Heard(both[0], both[1:])
    if words:
        assert sure_guesses(heard, TARGETS) == [words]
    else:
        with pytest.raises(OrderRefused, match="Land by the van"):
            sure_guesses(heard, TARGETS)


def guessed(*texts, under=1.0):
    all_of = [Transcript(text, 0.8, 0.5, True, -under * bool(n)) for n, text in enumerate(texts)]
    return Heard(all_of[0], all_of)


@pytest.mark.parametrize(
    ("best", "second"),
    [
        ("Climb to 14 meters.", "Climb to forty meters."),
        ("Do land.", "Don't land."),
        ("Go down.", "Go up."),
        ("Follow the van.", "Follow the cyclist."),
        ("Height 2.", "Height -2."),
    ],
)
def test_a_near_guess_that_says_something_else_makes_the_words_unsure(best, second):
    with pytest.raises(OrderRefused, match=f'"{best}" or "{second}"'):
        sure_guesses(guessed(best, second), TARGETS)
    assert sure_guesses(guessed(best, second, under=3.0), TARGETS) == [best]


def test_the_same_number_in_words_is_no_rival():
    texts = ("Go up 1.5 meters.", "Go up one and a half meters.")
    assert sure_guesses(guessed(*texts), TARGETS) == [texts[0]]


def test_and_clockwise_may_have_been_its_opposite():
    with pytest.raises(OrderRefused, match="Circle it anticlockwise"):
        sure_guesses(guessed("Circle it and to clockwise."), TARGETS)


def test_a_name_is_taken_for_a_word_that_sounds_like_it_and_not_for_one_that_is_only_near():
    for said, name, taken in (
        ("Kathrin", "Katharyn", 1),
        ("Grandad", "Grandpa", 0),
        ("Anna", "Ann", 0),
    ):
        texts = (f"Face {said}.", f"Face {name}.")
        assert sure_guesses(guessed(*texts), [name]) == [texts[taken]]


def test_only_a_rewording_is_a_second_guess_and_a_stop_waits_for_none():
    texts = ("They get 5,000 meters.", "Make it 5000 metres.", "Back at 5000 meters.", "They get.")
    assert sure_guesses(guessed(*texts), TARGETS) == list(texts[:2])
    assert len(sure_guesses(guessed("Don't lend.", "Don't land."), TARGETS)) == 1


@pytest.mark.parametrize(
    ("reasons", "chosen"),
    [
        ([], None),
        ([""], "a"),
        (["harm"], "a"),
        (["unknown_target"], "a"),
        (["unsure"], None),
        (["unsure", ""], "b"),
        (["unsure", "no_order", "unsure"], "a"),
    ],
)
def test_the_next_guess_is_tried_only_for_words_that_cannot_be_placed(reasons, chosen):
    assert placed("abc", reasons) == chosen


def test_a_word_is_strange_once_it_can_become_no_word_of_an_order():
    prior = Vocabulary(["Katharyn"]).prior
    assert prior(" Land 2.5 meters from Kath", False) == prior(" Katharyn's left.", True) == 0
    assert prior(" Land by Kath", True) == prior(" Band by Kath", False) == -STRANGE


def test_guesses_that_share_a_past_get_the_logits_that_each_would_alone():
    whisper = Whisper(compiled_whisper("tiny"))
    encoded, first = whisper.encode(spoken(ORDER), 4), len(whisper.opening)
    _, past = whisper.extend(encoded, whisper.opening)
    seen = np.hstack([np.ones((2, first), bool), np.eye(2, dtype=bool)])
    together, _ = whisper.extend(encoded, [100, 200], past, seen)
    alone = [whisper.extend(encoded, [token], past)[0][0] for token in (100, 200)]
    np.testing.assert_allclose(together, alone, atol=0.5)
    assert np.abs(alone[0] - alone[1]).max() > 3


def test_an_order_that_comes_out_twice_is_heard_again_in_the_whole_window(hear, monkeypatch):
    by_window = {10: "Go up 4 m. Go up 4 m.", 30: "Go up 4 m."}
    monkeypatch.setattr(Hearer, "_listen_in", lambda _, seconds, *rest: guessed(by_window[seconds]))
    assert hear(tone(2)) == "Go up 4 m."
    assert begins_again("Higher. Higher.")
    assert not any(map(begins_again, ("Stop. Stop.", "Go up, then go left.", "Land.")))


@pytest.mark.parametrize(
    ("name", "rate_hz", "channels"),
    [("a.wav", 8000, 1), ("A.WAV", 48000, 2), ("a.flac", 96000, 6), ("a.ogg", 22050, 2),
     ("a.mp3", 44100, 2)],
)  # fmt: skip
def test_an_ordinary_file_reads_as_the_same_sound(tmp_path, name, rate_hz, channels):
    soundfile.write(tmp_path / name, np.tile(tone(1, rate_hz)[:, None], channels), rate_hz)
    sound = read_sound((tmp_path / name).rename(tmp_path / "renamed.raw"))
    assert len(sound) == RATE_HZ and np.corrcoef(sound, tone(1))[0, 1] > 0.99


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no file"),
        (b"", "empty"),
        (b"follow the van\n" * 99, "no sound"),
        (tone(0), "empty"),
        (0 * tone(2) + 0.1, "silent"),
        (tone(30.01), "over 30 s"),
        (tone(1) * np.nan, "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_sound_is_refused_before_any_node_is_looked_for(narcp, tmp_path, content, cause):
    path = tmp_path / "order.wav"
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif content is not None:
        soundfile.write(path, content, RATE_HZ, "FLOAT")
    assert cause in narcp("say", "--audio", path, fails=True).replace(str(path), "")


def test_a_folder_compiles_and_hears_without_torch(tmp_path):
    soundfile.write(tmp_path / "a.wav", soxr.resample(spoken(ORDER), RATE_HZ, 44100), 44100)
    program = (
        "import sys, pathlib; sys.modules.update(torch=None, transformers=None, scipy=None)\n"
        "from narcp_ros.orders.speech import hearing, sound\n"
        "print(hearing.Hearer().hear(sound.read_sound(pathlib.Path(sys.argv[1]))))"
    )
    chosen = {"NARCP_CACHE": str(tmp_path), "NARCP_SPEECH_MODEL": str(fetch_whisper("base.en"))}
    command = [sys.executable, "-c", program, tmp_path / "a.wav"]
    assert b"cyclist at 10" in subprocess.check_output(command, env=os.environ | chosen)


def test_a_folder_that_is_no_whisper_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("NARCP_CACHE", str(tmp_path / "cache"))
    with pytest.raises(NarcpError, match="is no speech model"):
        Hearer(str(tmp_path))
    for name in SOURCE_FILES:
        (tmp_path / name).write_text("{}")
    with pytest.raises(NarcpError, match="is no whole Whisper"):
        Hearer(str(tmp_path))


def test_the_voice_gets_its_text_as_data(tmp_path, monkeypatch):
    program = tmp_path / "espeak-ng"
    program.write_text(
        f"#!{sys.executable}\nimport json, sys\n"
        "json.dump([sys.argv[1:], sys.stdin.read()], open(sys.argv[0] + '.json', 'w'))"
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    voice = Voice()
    voice.say("-w $(x); [[a]] at 4 m, 2 m/s")
    voice.finish()
    given = json.loads(program.with_suffix(".json").read_text())
    assert given == [["--stdin"], "-w $(x);   a   at 4 metres, 2 metres a second"]


def test_narcp_models_prepares_them_for_use_without_a_network(narcp):
    assert narcp("models", "--policy", "classical")["speech"] == str(compiled_whisper())
