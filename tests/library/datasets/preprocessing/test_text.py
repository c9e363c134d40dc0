import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from dosa import DOSAPlusClassifier, InputError, load_model, save_model
from dosa.datasets import read
from dosa.datasets.options import ReadOptions
from dosa.datasets.preprocessing.text import bag_of_terms, learn_terms
from dosa.datasets.reading import prepare, read_labelled

TRAIN = 'plot,year,sky\n"Red sky, red SEA",1990,1\nA red boat,2000,0\n,2010,0\nＳｋｙ,2020,1\n'


def stories(*words):
    rows = [f"the {words[n % 2]} of day {n % 7},{n % 2}" for n in range(40)]
    return "\n".join([f"plot,{words[1]}", *rows])


def test_words_stand_beside_the_other_columns(read_text):
    data = read_text(TRAIN, labels="sky", text="plot")
    assert data.feature_names[:4] == ["year", "plot:red", "plot:sky", "plot:#0"]
    expected = [[1990, 1 + math.log(2), 1], [2000, 1, 0], [2010, 0, 0], [2020, 0, 1]]
    np.testing.assert_allclose(data.X_train[:, :3].toarray(), expected, rtol=1e-6)
    assert data.X_train[:, 3 : 3 + 4096].sum(axis=1).A1.tolist() == [1, 2, 0, 0]  # sea; a, boat


def test_counts_agree_with_scikit_learn():
    draw = np.random.default_rng(0)
    texts = [", ".join(draw.choice(["Été", "été", "x1", "ß", "море", "a_b"], 5)) for _ in range(9)]
    counter = CountVectorizer(token_pattern=r"\w+", min_df=2)
    counts = counter.fit_transform(texts).toarray()
    vocabulary, ngrams = learn_terms(texts)
    assert vocabulary == counter.get_feature_names_out().tolist()
    found = bag_of_terms(texts, vocabulary, ngrams).toarray()
    found = np.where(found, np.exp(found - 1), 0)
    np.testing.assert_allclose(found[:, : len(vocabulary)], counts, rtol=1e-5)
    counter = CountVectorizer(analyzer="char_wb", ngram_range=(1, 4), vocabulary=ngrams)
    counts = counter.transform([text.replace(",", "") for text in texts]).toarray()
    np.testing.assert_allclose(found[:, -len(ngrams) :], counts, rtol=1e-5)
    assert {" x1 ", "оре", "é"} <= set(ngrams) and "x1" not in ngrams


def test_a_new_word_always_gets_the_same_spare_column():
    """Saved models rely on it. 0x352441C2 is the published CRC-32 of "abc"."""
    assert bag_of_terms(["ABC"], ["sky"], []).indices.tolist() == [1 + 0x352441C2 % 4096]


@pytest.mark.parametrize(
    ("yes", "no", "others"),
    [
        ("ข้าว", "น้ำแข็ง", "กขคงจฉชซฌญฎฏฐฑฒณดตถท"),
        ("海", "空", "一二三四五六七八九十百千万円年月日時分秒"),
        ("🐌", "❤️", "abcdefghijklmnopqrst"),
        ("wizard", "sheriff", "abcdefghijklmnopqrst"),
    ],
    ids=["Thai", "Chinese", "emoji", "English without spaces"],
)
def test_text_without_spaces_is_learned(write, yes, no, others):
    draw = np.random.default_rng(0)
    ends = ["".join(draw.choice(list(others), 5)) for _ in range(120)]
    rows = [f"{ends[n]}{(no, yes)[n % 2]}{ends[-n - 1]},{n % 2}" for n in range(60)]
    data = read(write("\n".join(["note,on", *rows])), labels="on", text="note")
    model = DOSAPlusClassifier(n_neurons=64, random_state=0)
    model.fit(data.X_train, data.Y_train, feature_kinds=data.feature_kinds)
    assert model.score(data.X_test, data.Y_test) > 0.9
    assert len(set(data.feature_names)) == data.X_train.shape[1]


@pytest.mark.parametrize("cells", [("!!", "?!"), ("", ""), ("a", "b"), ("red", "sky")])
def test_a_column_of_text_that_yields_nothing_is_reported(read_text, cells):
    data = read_text(f"note,x,sky\n{cells[0]},1,1\n{cells[1]},2,0\n", labels="sky", text="note")
    assert "This text yields nothing" in data.notes[0] and "'note'" in data.notes[0]
    assert data.preprocessor.transform({"note": [""], "x": [0]}).nnz == 0


def test_other_rows_teach_nothing(write):
    train = write(TRAIN)
    test = write("plot,year,sky\nboat boat,1,1\nboat,2,0\n", "test.csv")
    data = read(train, test=test, labels="sky", text="plot")
    assert data.preprocessor == read(train, test_size=0, labels="sky", text="plot").preprocessor
    alone = data.preprocessor.transform({"plot": ["boat"], "year": [2]})
    assert (alone != data.X_test[1]).nnz == 0


def test_a_file_of_one_column_keeps_its_commas_and_empty_rows(read_text, write):
    fitted = read_text(TRAIN, labels="sky", text="plot", ignore="year").preprocessor
    X = fitted.transform(write('Plot\nred, sky\n""\n\n"sky, sea"\nred, boat\n', "new.csv"))
    assert X[:, :2].toarray().tolist() == [[1, 1], [0, 0], [0, 1], [1, 0]]


def test_a_saved_model_learns_later_words_and_takes_raw_text(read_text, write, tmp_path):
    first = read_text(stories("cat", "dog"), labels="dog", text="plot")
    model = DOSAPlusClassifier(random_state=0).fit(first.X_train, first.Y_train)
    save_model(model, tmp_path / "m.dosa", preprocessor=first.preprocessor)
    model, options = load_model(tmp_path / "m.dosa"), ReadOptions(labels="storm")
    labelled = read_labelled(write(stories("calm", "storm")), options, model.preprocessor_)
    later = prepare(labelled, options, fitted=model.preprocessor_)
    model.fit_task(later.X_train, later.Y_train, labels=["storm"])
    columns = {"plot": ["the storm of day 1", "the calm of day 1"]}
    for raw in columns, pd.DataFrame(columns), pl.DataFrame(columns):
        assert model.predict(model.preprocessor_.transform(raw))[:, 1].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"text": "plot", "ignore": "plot"}, "'plot' can be only one of"),
        ({"text": "plots"}, "Did you mean 'plot'"),
        ({"ignore": "year", "image_folder": "."}, "go with --images"),
    ],
)
def test_bad_options(read_text, options, reason):
    with pytest.raises(InputError, match=reason):
        read_text(TRAIN, labels="sky", **options)


def test_an_update_cannot_add_text(read_text, write):
    fitted, options = (
        read_text(TRAIN, labels="sky").preprocessor,
        ReadOptions(labels="sky", text="1"),
    )
    with pytest.raises(InputError, match="keeps the features that it began with"):
        prepare(read_labelled(write(TRAIN), options, fitted), options, fitted=fitted)


@pytest.mark.parametrize("raw", [["a red sky"], {"plot": "a red sky"}, np.ones((2, 2))])
def test_raw_rows_need_named_columns(read_text, raw):
    with pytest.raises(InputError, match="a dict with a list for each column"):
        read_text(TRAIN, labels="sky", text="plot").preprocessor.transform(raw)
