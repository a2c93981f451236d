import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_evalmt.formats.html_fragment import HtmlFragment


def translate_html(html_text):
    """Return `html_text` with `one` replaced by `EINS` wherever it is translatable."""
    fragment = HtmlFragment(html_text)
    return fragment.render(segment.replace("one", "EINS") for segment in fragment.segments)


def test_html_fragment_extracts_segments_and_restores_markup():
    fragment = HtmlFragment(
        "<!DOCTYPE html><ul>\n <li>Caf&eacute; &amp;\n <A HREF='?a>b'>tea</A><br>now<img src=x></li>\n"
        '<li>Run <code>a <b>b</b></code> <i translate="no">Ac<i>m</i>e</i><!-- c --> &lt;x1/&gt;</ul>'
    )
    assert fragment.segments == ["Café & <g1>tea</g1><br3/>now<x4/>", "Run <x1/> <x2/><g3> <x4/>"]
    assert fragment.render(["<g1>Tee</g1> & <script><br3/><x4/>", "<x2/><g3> <x1/> <x4/>"]) == (
        "<!DOCTYPE html><ul>\n <li><A HREF='?a>b'>Tee</A> &amp; &lt;script&gt;<br><img src=x></li>\n"
        '<li><i translate="no">Ac<i>m</i>e</i><!-- c --> <code>a <b>b</b></code> &lt;x1/&gt;</ul>'
    )


@given(
    st.lists(
        st.sampled_from(
            [
                "<b>",
                "</b>",
                "<p>",
                "<",
                ">",
                "&",
                "a",
                "\n",
                "\r",
                "<!--",
                "<code>",
                "<![",
                "</",
                "<b translate=yes>",
                "</code>",
                "<title>",
                "<td>",
                "<svg>",
                "😀",
                "\0",
                "\ufeff",
                "</>",
            ]
        )
    )
)
def test_html_fragment_round_trips_malformed_html(tokens):
    html_text = "".join(tokens)
    fragment = HtmlFragment(html_text)
    assert fragment.render(fragment.segments) == html_text


@pytest.mark.parametrize(
    "expected",
    [
        '<ul><li translate="no">one<li>EINS</ul><p>EINS</p>',
        "<p class='a notranslate'>one<p>EINS",
        "<p translate=no>one<div>EINS</div>",
        "<dl><dt translate=NO>one<dd>EINS</dl>",
        "<tr><td translate=no>one<td>EINS<tr translate=no><td>one<tr><td>EINS",
        "<select><option translate=no>one<option>EINS</select>",
        "<div><span translate=no>one</div>EINS",
        "<p><b translate=no>one<p>one</b> EINS",
        '<a href="/docs/notranslate" title=" translate=no" class="notranslate-x">EINS</a>',
        '<div translate="no">one<p translate="yes">EINS <code>one</code></p>one</div>EINS',
        '<span translate="no">one <b translate>EINS</b> one</span> EINS',
        '<pre translate="yes">EINS</pre><script translate="yes">one</script>',
        "<!doctype html><html translate=no><title>one</title><body>one<p translate=yes>EINS",
        "<title>EINS</title><textarea>one</textarea><iframe>one</iframe><template>EINS</template>",
        "<svg><title>one</title><path/></svg>EINS<img translate=no>EINS",
        "<P\r\nID = a>EINS</P\r\n>\r\n<p>😀&eacute;\r\n</p><!-- one -->",
        "<noscript><img alt=one><p>EINS</p></noscript>",
        "EINS<a href='one",
        "EINS<!-- one",
    ],
)
def test_html_fragment_translates_text_as_parse_tree_specifies(expected):
    assert translate_html(expected.replace("EINS", "one")) == expected


def test_html_fragment_keeps_untranslatable_tags_out_of_segments_if_they_are_unbalanced():
    fragment = HtmlFragment("a <span translate=no>b <i translate=yes>c</i> d</span> e <code>f</code><code>g</code>")
    assert fragment.segments == ["a ", "<g1>c</g1>", " e <x1/><x2/>"]
