import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.support.select import Select

from hf_evalmt import InputError, write_report
from hf_evalmt.inference.post_editing.result import PostEdit

MARKUP = '</p><script>document.title = "ran"</script><img src=x onerror="document.title = 1"> {{ 7 * 7 }}'
RESULTS = [
    PostEdit("one", "eins", "eins", expected_ter=2.0),
    PostEdit("I like dogs", "我喜欢猫", "我喜欢狗", copy_scores=[((3, 4), 0.4)], expected_ter=30.0),
    PostEdit("Save the file", "احفظ الملف", "احفظ المجلد", copy_scores=[((5, 10), 0.1)]),
    PostEdit(MARKUP, MARKUP, MARKUP + " !", expected_ter=1.0),
]
REFERENCES = ["eins", "我喜欢狗", "احفظ الملف", MARKUP + " ?"]


@pytest.fixture(scope="module")
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-sync"
    flags += " disable-background-networking disable-component-update"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " no-sandbox"  # Chromium requires this flag when run as root
    for flag in flags.split():
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def get_texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(element => element.textContent)"
    return browser.execute_script(script, selector)


def test_report_shows_edits_scores_and_outcomes_and_escapes_markup(browser, tmp_path):
    write_report(tmp_path / "r.html", RESULTS, REFERENCES, "zh")
    browser.get((tmp_path / "r.html").as_uri())
    assert get_texts(browser, "#totals b") == ["4", "3", "3", "0"]
    assert get_texts(browser, "main del") == ["猫", "الملف"]
    assert get_texts(browser, "main ins") == ["狗", "المجلد", "!"]
    assert get_texts(browser, "main .level2") == ["猫"]
    assert get_texts(browser, "main .level3") == ["الملف"]
    assert get_texts(browser, ".improved, .worsened") == ["▲ improved", "▼ worsened"]
    assert get_texts(browser, "p:dir(rtl)")[0] == "احفظ الملف"
    assert browser.title == "Post-editing report"
    assert MARKUP in get_texts(browser, "p")
    assert not get_texts(browser, "img")


def test_report_escapes_counts_and_filters_warnings(browser, tmp_path):
    write_report(tmp_path / "r.html", [RESULTS[0], PostEdit("a <i>", "b", "b", warnings=["the mt lacks <i>"])])
    browser.get((tmp_path / "r.html").as_uri())
    assert get_texts(browser, "#outcomes tr:last-child td")[0] == "1"
    Select(browser.find_element("id", "filter")).select_by_value("warning")
    assert get_texts(browser, ".head > b") == ["2", "⚠ the mt lacks <i>"]


def test_report_filters_and_sorts_ten_thousand_segments(browser, tmp_path):
    write_report(tmp_path / "r.html", RESULTS[:1] * 9997 + RESULTS[1:])
    browser.get((tmp_path / "r.html").as_uri())
    assert get_texts(browser, "#count") == ["1,000 of 10,000 shown"]
    browser.find_element("id", "more").click()
    assert get_texts(browser, ".head > b") == [str(number) for number in range(1, 2001)]
    Select(browser.find_element("id", "order")).select_by_value("expected-ter")
    assert get_texts(browser, ".head > b")[:3] == ["9999", "9998", "1"]
    Select(browser.find_element("id", "filter")).select_by_value("flagged")
    assert get_texts(browser, ".head > b") == ["9999", "9998", "10000"]
    browser.find_element("id", "query").send_keys('<img src=x onerror="\n')
    assert get_texts(browser, "article p")[0] == MARKUP
    assert browser.title == "Post-editing report"


def test_report_counts_segments_and_source_words_by_outcome(browser, tmp_path):
    results = [
        PostEdit("Open <g1>the</g1> file <x2/> .", "Datei", "Datei", expected_ter=3.0),
        PostEdit("Enter password", "Passwort ein", "Kennwort ein", expected_ter=4.0),
        PostEdit("New password", "Neues Passwort", "Neues Kennwort", expected_ter=30.0),
        PostEdit.from_exact_match("Help", "Beistand", "Hilfe"),
        PostEdit("我喜欢猫", "Katzen", "Katzen", abstained=True),
    ]
    keys = ["a", "b", "c", MARKUP, "e"]
    write_report(tmp_path / "r.html", results, file_name=MARKUP, keys=keys, review_threshold=10)
    browser.get((tmp_path / "r.html").as_uri())
    assert get_texts(browser, "#outcomes td:nth-child(2)") == ["1", "2", "1", "1", "5", "2", "0"]
    assert get_texts(browser, "#outcomes td:nth-child(3)") == ["3", "4", "1", "4", "12", "6", "0"]
    assert get_texts(browser, "#edits td") == ["Passwort", "Kennwort", "2"]
    assert browser.title == f"Post-editing report: {MARKUP}"
    assert get_texts(browser, ".key") == keys
    Select(browser.find_element("id", "filter")).select_by_value("review")
    assert get_texts(browser, ".key") == ["c", "e"]
    browser.find_element("id", "query").send_keys("KATZEN\n")
    assert get_texts(browser, ".key") == ["e"]


def test_write_report_shows_a_net_loss_as_edits_added(tmp_path):
    write_report(tmp_path / "r.html", [PostEdit("a b", "c d", "c x")], ["c d"])
    assert "<b>1</b>word edits added" in (tmp_path / "r.html").read_text()


def test_write_report_accepts_no_results(tmp_path):
    write_report(tmp_path / "r.html", [], [])
    assert "<b>0</b>segments" in (tmp_path / "r.html").read_text()


def test_write_report_rejects_a_wrong_reference_count(tmp_path):
    with pytest.raises(InputError, match="1 references for 4 segments"):
        write_report(tmp_path / "r.html", RESULTS, REFERENCES[:1])
