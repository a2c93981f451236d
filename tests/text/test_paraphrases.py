"""Correct paraphrases of numbers and negations, each next to a similar translation that is wrong."""

import pytest

from hf_evalmt.text.validation.meaning.checks import find_meaning_violations, worsens_meaning
from hf_evalmt.text.validation.meaning.number_words import is_spelled_out

# The target language, the English source, a correct translation and a wrong one.
CASES = [
    ("fr", "Do not delete it", "Ne le supprimez pas", "Supprimez-le"),
    ("fr", "You can no longer edit it", "Vous ne pouvez plus le modifier", "Vous pouvez encore le modifier"),
    ("fr", "Nobody can see it", "Personne ne peut le voir", "Tout le monde peut le voir"),
    ("fr", "Do not install the update", "N’installez pas la mise à jour", "Installez la mise à jour"),
    ("fr", "Never unplug the cable", "Ne débranchez jamais le câble", "Débranchez le câble"),
    ("fr", "Do not save", "Ne pas enregistrer", "Enregistrer"),
    ("fr", "It weighs 1,250 kg", "Il pèse 1 250 kg", "Il pèse 1,250 kg"),
    ("fr", "Add 2.5 GB", "Ajoutez 2,5 Go", "Ajoutez 2,5 Mo"),
    ("fr", "It costs $3 billion", "Cela coûte 3 milliards de dollars", "Cela coûte 3 billions de dollars"),
    ("fr", "Open at 9:30 PM", "Ouvert à 21h30", "Ouvert à 9h30"),
    ("fr", "Open at 9 AM", "Ouvert à 9h00", "Ouvert à 19h00"),
    ("fr", "Walk 5 miles", "Marchez 5 miles", "Marchez 5 kilomètres"),
    ("fr", "Add 95 rows", "Ajoutez quatre-vingt-quinze lignes", "Ajoutez soixante lignes"),
    ("fr", "In the 19th century", "Au XIXe siècle", "Au XXe siècle"),
    ("es", "Do not start the engine", "No inicie el motor", "Inicie el motor"),
    ("es", "Do not unplug it", "No lo desenchufe", "Desenchúfelo"),
    ("es", "I see nothing", "No veo nada", "Veo algo"),
    ("es", "It is not yet ready", "Aún no está listo", "Ya está listo"),
    ("es", "It costs 2 billion euros", "Cuesta 2 mil millones de euros", "Cuesta 2 billones de euros"),
    ("es", "It costs 2 billion euros", "Cuesta 2.000 millones de euros", "Cuesta 2 millones de euros"),
    ("es", "Take 0.5 mg", "Tome 0,5 mg", "Tome 0,5 g"),
    ("es", "It has 12,500 rows", "Tiene 12.500 filas", "Tiene 12,500 filas"),
    ("es", "Open at 8 PM", "Abre a las 8 p. m.", "Abre a las 8 a. m."),
    ("es", "Heat to 350 °F", "Caliente a 350 °F", "Caliente a 350 °C"),
    ("es", "Add 500 rows", "Añada quinientas filas", "Añada cincuenta filas"),
    ("ro", "Do not close the window", "Nu închideți fereastra", "Închideți fereastra"),
    ("ro", "Do not enter the code", "Nu introduceți codul", "Introduceți codul"),
    ("ro", "I have not seen it", "N-am văzut-o", "Am văzut-o"),
    ("ro", "Wait 20 minutes", "Așteptați 20 de minute", "Așteptați 20 de ore"),
    ("ro", "It costs 1,500.50 lei", "Costă 1.500,50 lei", "Costă 1,500.05 lei"),
    ("ro", "It costs 30 million euros", "Costă 30 de milioane de euro", "Costă 30 de miliarde de euro"),
    ("ro", "It opens at 7 PM", "Se deschide la ora 19", "Se deschide la ora 7"),
    ("zh", "Do not delete the file", "请勿删除该文件", "请删除该文件"),
    ("zh", "Do not save", "不保存", "保存"),
    ("zh", "File not found", "未找到文件", "已找到文件"),
    ("zh", "It is not available", "不可用", "可用"),
    ("zh", "It has 50,000 users", "它有5万用户", "它有5千用户"),
    ("zh", "It costs 1.2 billion yuan", "价值12亿元", "价值1.2亿元"),
    ("zh", "It has 35,000 users", "它有3万5千用户", "它有3万用户"),
    ("zh", "It has 35,000 users", "它有三万五千用户", "它有三千用户"),
    ("zh", "It is worth 2 trillion dollars", "价值2万亿美元", "价值2亿美元"),
    ("zh", "In the 1980s", "20世纪80年代", "19世纪80年代"),
    ("zh", "In the 1980s", "20 世纪 80 年代", "19 世纪 80 年代"),
    ("zh", "It has 350,000 users", "它 有 35 万 用户", "它 有 35 用户"),
    ("zh", "Walk 5 miles", "步行5英里", "步行5公里"),
    ("zh", "Pay 20 dollars", "支付20美元", "支付20欧元"),
    ("zh", "It opens at 3 PM", "下午3点开门", "上午3点开门"),
    ("zh", "It opens at 3:30 PM", "下午3点半开门", "下午3点开门"),
    ("zh", "It rose 30%", "增长了百分之三十", "增长了百分之五十"),
    ("de", "It has 7,000 rows", "Es hat siebentausend Zeilen", "Es hat siebenhundert Zeilen"),
    ("de", "It takes 1.5 hours", "Es dauert anderthalb Stunden", "Es dauert zwei Stunden"),
    ("de", "It takes 2.5 hours", "Es dauert zweieinhalb Stunden", "Es dauert dreieinhalb Stunden"),
    ("de", "It takes 12 months", "Es dauert ein Jahr", "Es dauert einen Monat"),
    ("de", "It has 1,498,000 users", "Es hat rund 1,5 Millionen Nutzer", "Es hat 2,5 Millionen Nutzer"),
    ("de", "Add 2 ½ cups", "2,5 Tassen zugeben", "2 Tassen zugeben"),
    ("de", "Start at 10:30", "Start um halb elf", "Start um halb zehn"),
    ("de", "Take 1 tablet", "Nehmen Sie eine Tablette", "Nehmen Sie zwei Tabletten"),
    ("de", "Use MP3 for 3 songs", "MP3 für 3 Lieder nutzen", "MP3 für Lieder nutzen"),
    ("de", "Use A4 paper", "A4-Papier nutzen", "A5-Papier nutzen"),
    ("de", "Take two tablets", "Nehmen Sie zwei Tabletten", "Nehmen Sie drei Tabletten"),
]


@pytest.mark.parametrize("space", [" ", "   "])
@pytest.mark.parametrize("language, source, correct, wrong", CASES)
def test_meaning_checks_separate_correct_from_wrong_translation(language, source, correct, wrong, space):
    correct, wrong = (text.replace(" ", space) for text in (correct, wrong))
    languages = ("en", language)
    assert find_meaning_violations(source, correct, languages) == []
    assert find_meaning_violations(source, wrong, languages) != []
    assert worsens_meaning(source, correct, wrong, languages)


def test_worsens_meaning_rejects_negative_prefix_in_unspaced_script():
    assert worsens_meaning("Save", "保存", "不保存", ("en", "zh"))


def test_worsens_meaning_rejects_rounding():
    assert worsens_meaning("For 1,498,000 users", "Für 1.498.000 Nutzer", "Für 1,5 Millionen Nutzer", ("en", "de"))


def test_is_spelled_out_does_not_backtrack_on_long_number():
    assert not is_spelled_out(10**29 + 7, set(range(10, 100, 10)) | {0})
