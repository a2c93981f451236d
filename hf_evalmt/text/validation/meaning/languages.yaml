# Word lists for the meaning checks, by base language. CLDR supplies number separators, unit names, scale words
# and month names. The lists are model-written. Entries are lower case and separated by commas; `*` matches any letters,
# and `#` a number.
#
# has_spaces           false if an entry may match inside a word.
# has_angle_quotes     false if `«name»` is a merge field, not a quotation.
# length_factor        The weighted length of a translation relative to its English source.
# negations            Words that negate a clause. A translation must have a counterpart for them.
# implicit_negations   Words that can be that counterpart, but need none themselves.
# non_negations        Frequent words that a wildcard in implicit_negations matches by accident. They may have wildcards.
# negation_exceptions  Phrases that contain a negation but count as implicit.
# negative_prefixes    Prefixes that turn a word into its opposite.
# function_words       Frequent words that identify the language.
# number_words         One entry for each of 0 to 20, 30 to 90, 100 and 1000, with alternatives separated by `|`.
# number_stems         Other starts of words that can stand for a number, by value.
# indefinite_articles  Words that can stand for 1, if number_words lacks them.
# number_joiners       What joins number words within a word.
# number_labels        Words before a number that is an identifier, so keeps its separators.
# scale_words          Additions to CLDR's, by power of ten.
# unit_names           Additions to CLDR's, by the identifiers of units.yaml.
# unit_linkers         Words between a number and its unit or scale word.
# century_words        Words between a century and a decade that together are a year: 20世纪90年代.
# clock_words          Words after an hour.
# half_hour_words      Words after a clock word that add 30 minutes.
# half_names_next_hour true if "half eleven" is 10:30.
# am_words, pm_words, night_words  Parts of the day. A night word allows either half of the day.

en:
  has_angle_quotes: false
  length_factor: 1.0
  negations: "not, *n't, *n 't, cannot, dont, never, no, none, nothing, nobody, nowhere, neither, without"
  implicit_negations: >-
    nor, non*, un*, dis*, mis*, *less, *lessly, *lessness, *free, inv*lid*, inc*rrect*, incomp*, incons*, inac*, inad*,
    inap*, inab*, ineff*, inev*, inex*, insuf*, insig*, insec*, indef*, indep*, indif*, indisp*, in*ble, in*bly, imposs*,
    improb*, illeg*, irre*, fail*, lack*, miss*, absen*, refus*, reject*, deny, denie*, declin*, prevent*, avoid*,
    ignor*, exclu*, except*, forbid*, prohibit*, ban, banned, stop*, ceas*, hardly, barely, scarcely, rarely, seldom, little,
    few, only, until, yet, instead, rather, too, off, out of, outside, empty, wrong*, false, error*, bad*, poor*, hard,
    difficult*, far from, anything but, doubt*, against, oppos*, differ*, otherwise, skip*, omit*, zero, beyond, lost, still, just,
    inconc*, infreq*, malformed, broken, corrupt*, offline, abnormal*, problem*, timed out, independent*, hesitat*, reluctan*, short of, away, anyway, whether, rid, banning, cut off, worse
  non_negations: >-
    under, unit, units, united, union, unions, unique, universal, university, understand, understood, understanding,
    uncle, display, displays, displayed, disk, disc, distance, district, discuss, discussed, discussion, distribution,
    discovered, mission, missile, bless
  negation_exceptions: >-
    not only, not just, not until, not least, or not, if not, no matter, no doubt, without doubt, without a doubt,
    no more than, no less, no fewer, no later, not more than, nothing but, no., not to mention,
    no-*, no #, nothing more than, not un*ly, not unlike, not uncommon, not unusual, not unheard,
    not surprisingly, nothing else, no secret, *n't you?, *n't it?, *n't they?, *n't he?, *n't she?, *n't we?
  negative_prefixes: un, in, im, il, ir, dis, de, non
  function_words: >-
    the, and, of, to, is, are, was, were, be, been, not, you, your, this, that, these, with, for, from, it, its, has, have,
    will, would, can, cannot, could, should, must, do, does, don't, or, if, when, which, what, there, they, we, he, she, his,
    her, their, our, at, by, on, in, an, a, as, but, all, no, now, please, into, before, after, my, i, me, so, also
  number_words: >-
    zero, one, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve, thirteen, fourteen, fifteen, sixteen,
    seventeen, eighteen, nineteen, twenty, thirty, forty, fifty, sixty, seventy, eighty, ninety, hundred, thousand
  number_stems:
    {0: "no, nil, midnight", 0.5: "half, halv", 1: "first, once, single", 2: "second, twice, both, double, couple, pair", 3: "third, triple",
     5: fifth, 9: ninth, 10: decade, 12: "twelfth, dozen, noon, midday", 14: fortnight, 20: twenti, 24: midnight, 30: thirti,
     40: forti, 50: fifti, 60: sixti, 70: seventi, 80: eighti, 90: nineti, 100: centur}
  indefinite_articles: a, an
  number_labels: version, release, build, firmware, section, chapter, article, paragraph, clause, figure, table, rule, step
  scale_words: {6: "mln, mn", 9: bn}
  unit_names:
    {length-meter: "metre, metres", length-kilometer: "kilometre", length-centimeter: centimetre,
     length-millimeter: millimetre, area-square-meter: "square metre, sq m, sqm",
     area-square-foot: "sq. ft, sqft, ft²", area-square-kilometer: square kilometre,
     volume-liter: litre, mass-tonne: "ton, tons, tonne", mass-kilogram: kilo, mass-pound: lbs, concentr-percent: per cent,
     speed-kilometer-per-hour: "kph, kilometres per hour, kilometres an hour, kilometers an hour",
     speed-mile-per-hour: miles an hour, USD: dollar, GBP: "pound, pounds", JPY: yen, CNY: yuan}
  clock_words: "o'clock"
  am_words: morning*
  pm_words: afternoon*, evening*
  night_words: "*night*"

de:
  length_factor: 1.17
  negations: nicht, nichts, kein, keine, keinem, keinen, keiner, keines, keins, keinerlei, keineswegs, keinesfalls, nie, niemals, niemand*, nirgend*, weder, ohne, nein
  implicit_negations: >-
    nicht*, un*, *los, *lose*, *losig*, *frei, *freie*, miss*, fehl*, *fehler*, *mangel*, deakt*, inakt*, inkomp*, inkons*,
    illegal*, kaum, selten*, wenig*, erst, nur, statt, anstatt, anstelle, außer*, ausser*, aus, verbot*, verbiet*, untersag*,
    verweiger*, weiger*, ablehn*, abgelehnt*, lehn*, verhinder*, vermeid*, ignorier*, ausgeschlossen*, ausschlie*, falsch*,
    leer*, schlecht*, schwer*, scheiter*, gescheitert*, versäum*, verzicht*, egal, gleichgültig, zweifel*, bezweifel*,
    sonst, andernfalls, ansonsten, anders, bestreit*, bestritt*, ohnehin, null, gegen, dagegen, noch, lediglich,
    schwierig*, überflüssig*, irrelevant*, frühestens, gleich, erstmals, ersten mal, schluss, ende, aufhör*, stopp*, verschwieg*,
    als je, vorenth*, überseh*, übersah*
  non_negations: >-
    und, uns, unser, unsere, unserem, unseren, unserer, unseres, unter, unten, untere, unteren, unternehmen,
    unternehmens, unterstütz*, untersuch*, unterschr*, unterzeich*, union, universität, ungefähr, unfall, mission,
    los
  negation_exceptions: >-
    nicht nur, nicht zuletzt, oder nicht, wenn nicht, nicht mehr als, nicht einmal, ohne zweifel, kein zweifel,
    nichts anderes, nicht wahr, noch nie, nicht weniger, nicht selten, nicht un*lich, nicht un*ig, nicht unbedingt, nicht weit, nicht ganz,
    nicht schlecht, nicht länger, nicht zufällig, nicht vergessen
  negative_prefixes: un, de, in, nicht, miss
  function_words: >-
    der, die, das, den, dem, des, ein, eine, einen, einem, einer, und, oder, ist, sind, war, wird, werden, wurde, nicht, sie,
    ihr, ihre, mit, für, von, zu, zum, zur, auf, aus, im, in, an, am, um, es, sich, dass, wenn, kann, können, hat, haben,
    auch, nach, bei, wir, ich, er, diese, dieser, aber, wie, was, so, also, will, her, all, du, da, man
  number_words: >-
    null, eins|ein, zwei, drei, vier, fünf, sechs, sieben, acht, neun, zehn, elf, zwölf, dreizehn, vierzehn, fünfzehn,
    sechzehn, siebzehn, achtzehn, neunzehn, zwanzig, dreißig|dreissig, vierzig, fünfzig, sechzig, siebzig, achtzig, neunzig,
    hundert, tausend
  number_stems:
    {0: "kein, mitternacht", 0.5: "halb, hälfte, anderthalb",
     1: "erst, anderthalb", 2: "beide, doppel", 3: dritt, 7: siebt, 10: jahrzehnt, 12: "dutzend, mittag",
     24: mitternacht, 100: jahrhundert}
  number_joiners: und
  number_labels: version, release, build, firmware, abschnitt, kapitel, artikel, absatz, abbildung, tabelle, regel, schritt
  scale_words: {3: tsd, 6: mill}
  unit_names:
    {mass-kilogram: kilo, length-inch: inch, area-square-meter: "qm, m2", area-square-kilometer: "qkm, km2",
     volume-cubic-meter: "cbm, m3", speed-kilometer-per-hour: "stundenkilometer, kmh", USD: dollar, GBP: pfund, JPY: yen,
     CHF: franken}
  clock_words: uhr
  half_names_next_hour: true
  am_words: morgens, früh, *vormittag*, am morgen
  pm_words: "*nachmittag*, *abend, abends"
  night_words: "*nacht, nachts"

fr:
  length_factor: 1.2
  negations: "ne, n'*, pas, non, jamais, aucun*, rien, ni, sans"
  implicit_negations: >-
    in*, im*, ill*, irr*, dé*, mal*, mauvais*, éch*, erreur*, erron*, manqu*, absen*, refus*, évit*, empêch*, ignor*, exclu*,
    sauf, hors, peu, guère, seul*, personne, nul*, vide*, faux, fausse*, plutôt, au lieu, sinon, trop
  non_negations: >-
    inform*, install*, image*, imprim*, import*, index*, interf*, intern*, intér*, insér*, inser*, inscri*, inclu*, indiqu*,
    initia*, instruct*, introdu*, intégr*, invit*, immédiat*, déjà, début*, défaut, défini*, détail*, déplac*, démarr*,
    décembre, décid*, déclar*, dépass*, dépos*, dével*, échang*, échelle*
  negation_exceptions: "non seulement, pas seulement, ou non, n'importe, sans doute, ne * que, n'* que, ne * qu'*, n'* qu'*, pas à pas"
  negative_prefixes: in, im, il, ir, dé, dés, non
  function_words: >-
    le, la, les, un, une, des, du, de, et, ou, est, sont, être, été, pas, ne, vous, votre, vos, ce, cette, ces, avec, pour,
    dans, sur, par, qui, que, il, elle, nous, je, au, aux, en, à, a, on, se, si, mais, peut, plus, son, sa, ses, y, as, me
  number_words: >-
    zéro, un|une, deux, trois, quatre, cinq, six, sept, huit, neuf, dix, onze, douze, treize, quatorze, quinze, seize,
    dix-sept, dix-huit, dix-neuf, vingt, trente, quarante, cinquante, soixante, soixante-dix, quatre-vingt, quatre-vingt-dix,
    cent, mille
  number_stems: {0: "aucun, nul, minuit", 0.5: "demi, moitié", 1: "premi, seul", 2: "second, double", 4: quatri, 10: décennie, 12: "douzaine, midi", 24: minuit}
  number_labels: version, section, chapitre, article, paragraphe, figure, tableau
  unit_names: {area-square-meter: m2, mass-kilogram: kilos, USD: dollar, GBP: livre}
  unit_linkers: "de, d'"
  clock_words: h, heure, heures
  am_words: matin*
  pm_words: après-midi, soir*
  night_words: nuit

es:
  length_factor: 1.15
  negations: "no, nunca, jamás, nada, nadie, ningún, ningun*, ni, sin, tampoco"
  implicit_negations: >-
    in*, im*, ile*, irr*, des*, mal*, fall*, fals*, falt*, error*, errón*, carec*, ausen*, rechaz*, deneg*, nieg*, neg*, evit*,
    ignor*, omit*, exclu*, excepto, salvo, prohib*, fuera, poco*, apenas, solo, sólo, vací*, en lugar, en vez
  non_negations: >-
    inform*, instal*, imagen, imágenes, imprim*, impres*, import*, inici*, insert*, interf*, intern*, introd*, intent*,
    inclu*, indic*, indiq*, ingres*, instruc*, invit*, desde, después, destin*, descri*, descarg*, desea*, desarroll*,
    desplaz*, negro, negoci*
  negation_exceptions: no solo, no sólo, o no, sin embargo, no obstante, sin duda, si no
  negative_prefixes: in, im, ir, des
  function_words: >-
    el, la, los, las, un, una, de, del, y, o, es, son, está, ser, no, su, sus, este, esta, con, para, por, en, que, se, al,
    lo, le, si, pero, puede, ha, han, más, como, usted, a, me, has, he
  number_words: >-
    cero, uno|un|una, dos|dós, tres|trés, cuatro, cinco, seis|séis, siete, ocho, nueve, diez, once, doce, trece, catorce, quince,
    dieciséis, diecisiete, dieciocho, diecinueve, veinte|veinti, treinta, cuarenta, cincuenta, sesenta, setenta, ochenta,
    noventa, cien|ciento|cientos, mil
  number_stems: {0: medianoche, 0.5: "medio, media, mitad", 500: quinient, 700: setecient, 900: novecient,
    1: primer, 2: "segund, ambos, ambas, doble", 3: tercer, 4: cuart, 5: quint, 10: década, 12: "docena, mediodía", 24: medianoche}
  number_labels: versión, sección, capítulo, artículo, apartado, figura, tabla
  unit_names: {USD: dólar, GBP: libra}
  unit_linkers: de
  clock_words: h, horas
  am_words: la mañana, madrugada
  pm_words: la tarde
  night_words: noche

it:
  length_factor: 1.15
  negations: "non, no, mai, nessun*, niente, nulla, né, senza, neanche, nemmeno"
  implicit_negations: >-
    in*, im*, ill*, irr*, dis*, scon*, mal*, fall*, fals*, error*, errat*, manc*, assen*, priv*, rifiut*, neg*, evit*, ignor*,
    esclu*, eccetto, tranne, viet*, fuori, poc*, appena, solo, vuot*, invece, anziché, sbagliat*
  non_negations: >-
    in, inform*, install*, immagin*, immett*, import*, impost*, inizi*, inseri*, interf*, intern*, indirizz*, invi, invia*,
    invio, inclu*, indic*, disco, dispositiv*, disponibil*
  negation_exceptions: non solo, o no, non appena, senza dubbio, se non, finché non, a meno che non
  negative_prefixes: in, im, ir, dis, de, s
  function_words: >-
    il, lo, la, i, gli, le, un, una, uno, di, del, della, dei, delle, e, o, è, sono, essere, non, questo, questa, con, per,
    da, dal, in, nel, nella, che, si, al, alla, se, ma, può, ha, più, come, su, a, no, me, so, ed
  number_words: >-
    zero, uno|un|una, due, tre|tré, quattro, cinque, sei, sette, otto, nove, dieci, undici, dodici, tredici, quattordici,
    quindici, sedici, diciassette, diciotto, diciannove, venti, trenta, quaranta, cinquanta, sessanta, settanta, ottanta,
    novanta, cento, mille|mila
  number_stems: {0: mezzanotte, 0.5: "mezz, metà", 1: prim, 2: "second, entramb, doppi", 3: terz, 4: quart, 5: quint, 10: decenni, 12: "dozzina, mezzogiorno", 24: mezzanotte}
  number_labels: versione, sezione, capitolo, articolo, paragrafo, figura, tabella
  unit_names: {area-square-meter: mq, USD: dollar, GBP: sterlin}
  unit_linkers: di
  am_words: mattin*
  pm_words: pomeriggio, sera
  night_words: notte

pt:
  length_factor: 1.12
  negations: não, nunca, jamais, nada, ninguém, nenhum*, nem, sem
  implicit_negations: >-
    in*, im*, ile*, irr*, des*, mal*, mau, falh*, fals*, falt*, erro*, errad*, ausen*, recus*, rejeit*, neg*, evit*, ignor*,
    exclu*, exceto, proib*, fora, pouc*, apenas, só, somente, vazi*, em vez, senão
  non_negations: >-
    inform*, instal*, imagem, imagens, imprim*, import*, início, inici*, inser*, insir*, interf*, intern*, introd*, inclu*,
    indic*, desde, destin*, descri*, desej*, deste, desta
  negation_exceptions: não só, não apenas, ou não, sem dúvida, a não ser, não obstante
  negative_prefixes: in, im, ir, des
  function_words: >-
    o, a, os, as, um, uma, de, do, da, dos, das, e, ou, é, são, está, ser, foi, não, seu, sua, este, esta, com, para, por, em,
    no, na, que, se, ao, mas, pode, tem, mais, como, você, for, me
  number_words: >-
    zero, um|uma, dois|duas, três, quatro, cinco, seis, sete, oito, nove, dez, onze, doze, treze, catorze|quatorze, quinze,
    dezesseis|dezasseis, dezessete|dezassete, dezoito, dezenove|dezanove, vinte, trinta, quarenta, cinquenta, sessenta,
    setenta, oitenta, noventa, cem|cento|centos, mil
  number_stems: {0: meia-noite, 0.5: "meio, meia, metade", 200: duzent, 300: trezent, 500: quinhent,
    1: primeir, 2: "segund, ambos, ambas, dobro", 3: terceir, 4: quart, 5: quint, 10: década, 12: "dúzia, meio-dia", 24: meia-noite}
  number_labels: versão, seção, secção, capítulo, artigo, figura, tabela
  unit_names: {USD: dólar, GBP: libra}
  unit_linkers: de
  clock_words: h, horas
  am_words: manhã, madrugada
  pm_words: da tarde
  night_words: noite

nl:
  length_factor: 1.13
  negations: niet, niets, niks, geen, nooit, niemand, nergens, noch, zonder, nee
  implicit_negations: >-
    on*, *loos, *loze, *vrij, mis*, *fout*, uit*, deact*, inact*, incom*, incor*, weiger*, geweigerd, verb*d*, voorkom*, vermijd*,
    neg*er*, genegeerd, behalve, buiten, nauwelijks, zelden, weinig, pas, alleen, slechts, leeg, lege, verkeerd*, gebrek, tenzij, anders, in plaats
  non_negations: >-
    onder, ons, onze, online, ontvangen, onderwerp, uit, uitvoeren, uitvoer
  negation_exceptions: niet alleen, of niet, al dan niet, niet meer, zonder twijfel, zo niet
  negative_prefixes: "on, de, in"
  function_words: >-
    de, het, een, en, of, is, zijn, was, wordt, worden, niet, u, uw, je, dit, dat, deze, die, met, voor, van, te, op, aan, in,
    om, naar, bij, als, kan, heeft, ook, maar, er, wij, we, ik, geen, door, uit, been, me
  number_words: >-
    nul, een|één, twee, drie, vier, vijf, zes, zeven, acht, negen, tien, elf, twaalf, dertien, veertien, vijftien, zestien,
    zeventien, achttien, negentien, twintig, dertig, veertig, vijftig, zestig, zeventig, tachtig, negentig, honderd, duizend
  number_stems: {0: "geen, middernacht", 0.5: "half, halve, helft, anderhal", 1: "eerst, anderhal", 2: "beide, dubbel", 3: derde, 12: dozijn, 24: middernacht}
  number_joiners: en, ën
  number_labels: versie, sectie, hoofdstuk, artikel, paragraaf, figuur, tabel
  unit_names: {USD: dollar, GBP: pond}
  clock_words: uur
  half_names_next_hour: true
  am_words: "*ochtend*, morgens"
  pm_words: "*middag*, *avond*"
  night_words: "*nacht*"

ro:
  length_factor: 1.1
  negations: nu, n-*, nici, nicio, niciun*, niciodată, nicăieri, nimic, nimeni, fără
  implicit_negations: >-
    ne*, non*, in*, im*, ile*, ire*, dez*, lips*, absen*, eșu*, eșec*, refuz*, respin*, evit*, împiedic*, ignor*, exclu*,
    excep*, interz*, greș*, eroare, erori, eronat*, fals*, abia, doar, numai, puțin*, rar*, greu, gol, goal*, în loc, afara, decât, deloc, altfel, fara
  non_negations: >-
    in, inform*, import*, imagin*, imprim*, imediat, intern*, interes*, inclu*, instal*, introdu*, inser*, indic*, iniți*,
    industri*, investi*, ne, nevoie, necesar*, negoci*, dezvolt*, dezbat*
  negation_exceptions: >-
    nu numai, nu doar, sau nu, nu mai, fără îndoială, nu în ultimul, dacă nu, nu * decât, nu * * decât, nu * * * decât,
    să nu, până nu, încă nu, nu-i așa
  negative_prefixes: ne, in, im, dez, de
  function_words: >-
    și, sau, este, sunt, fost, fi, nu, un, o, unei, unui, de, la, în, cu, pe, pentru, din, care, că, să, se, ce, acest,
    această, al, ale, a, au, are, mai, dar, dacă, poate, va, lui, am, an, as, i, el, le
  number_words: >-
    zero, unu|un|una|o, doi|două, trei, patru, cinci, șase, șapte, opt, nouă, zece, unsprezece, doisprezece|douăsprezece,
    treisprezece, paisprezece, cincisprezece, șaisprezece, șaptesprezece, optsprezece, nouăsprezece, douăzeci, treizeci,
    patruzeci, cincizeci, șaizeci, șaptezeci, optzeci, nouăzeci, sută|sute, mie|mii
  number_stems: {0: miezul, 0.5: jumăt, 3: tridim, 1: "prim, întâi", 2: "doua, ambe, ambi, dubl", 9: noua, 10: deceni, 12: "duzin, prânz, amiaz", 24: miezul, 100: secol}
  number_labels: versiunea, secțiunea, capitolul, articolul, alineatul, figura, tabelul
  unit_names: {speed-kilometer-per-hour: km/oră, area-square-meter: mp, mass-tonne: tone, concentr-percent: la sută, USD: dolar, GBP: lire, RON: lei}
  unit_linkers: de
  am_words: dimineaț*
  pm_words: după-amiaz*, seara, seară
  night_words: noapte*

pl:
  length_factor: 1.08
  negations: nie, nigdy, nic, niczego, nikt, nigdzie, żaden, żadn*, ani, bez
  implicit_negations: >-
    nie*, bez*, brak*, błąd, błęd*, wyłącz*, dez*, odm*w*, odrzuc*, zakaz*, zabron*, unik*, zapobie*, ignor*, pomi*, oprócz,
    poza, spoza, tylko, dopiero, mało, rzadko, pust*, zł*, zamiast
  non_negations: >-
    niego, niej, niektóre, niedziela, bezpieczeństwa, bezpośrednio
  negation_exceptions: nie tylko, czy nie, dopóki nie
  negative_prefixes: nie, dez, bez
  function_words: >-
    i, w, z, na, do, nie, się, jest, są, być, to, ten, ta, tego, że, aby, lub, dla, od, po, przez, jak, czy, ale, może,
    można, został, zostanie, oraz, który, o, a, we, by, ze, za, on, my
  number_words: >-
    zero, jeden|jedna|jedno, dwa|dwie, trzy, cztery, pięć, sześć, siedem, osiem, dziewięć, dziesięć, jedenaście, dwanaście,
    trzynaście, czternaście, piętnaście, szesnaście, siedemnaście, osiemnaście, dziewiętnaście, dwadzieścia, trzydzieści,
    czterdzieści, pięćdziesiąt, sześćdziesiąt, siedemdziesiąt, osiemdziesiąt, dziewięćdziesiąt, sto, tysiąc
  number_stems: {0: "zer, północ", 1: "jedn, pierwsz", 2: "dw, drug, oba", 3: trz, 4: "czter, czwart", 5: "pięc, piąt", 6: "sześc, szóst", 7: si, 8: "ośm, ósm", 9: dziewi, 10: dziesi, 12: południ}
  number_labels: wersja, wersji, sekcja, rozdział, artykuł, rysunek, tabela
  unit_names: {USD: dolar, GBP: funt}
  am_words: rano
  pm_words: po południu, wiecz*
  night_words: noc*

cs:
  length_factor: 1.0
  negations: ne, není, nejsou, nelze, nebyl*, nebud*, nemá*, nemůž*, nesmí*, nikdy, nic, nikdo, nikde, žádn*, ani, bez
  implicit_negations: >-
    ne*, bez*, chyb*, selh*, zak*z*, odmít*, zamít*, zabr*, vypn*, ignor*, vynech*, kromě, mimo, jen, pouze, teprve, málo,
    zřídka, prázdn*, špatn*, místo, aniž, jinak, nikoli*
  non_negations: >-
    nebo, než, nejprve, nejvíce, nechat, neděle, bezpečnost
  negation_exceptions: nebo ne, či ne
  negative_prefixes: ne, de, bez
  function_words: >-
    a, i, v, ve, z, ze, na, do, se, si, je, jsou, být, byl, není, to, tento, tato, toto, že, aby, nebo, pro, od, po, při, jak,
    ale, může, nelze, bude, který, které, s, k, o, by, on, my
  number_words: >-
    nula, jeden|jedna|jedno, dva|dvě, tři, čtyři, pět, šest, sedm, osm, devět, deset, jedenáct, dvanáct, třináct, čtrnáct,
    patnáct, šestnáct, sedmnáct, osmnáct, devatenáct, dvacet, třicet, čtyřicet, padesát, šedesát, sedmdesát, osmdesát,
    devadesát, sto, tisíc
  number_stems: {0: "nul, půlnoc", 1: "jedn, prvn", 2: "dv, druh, oba", 3: "tře, tří", 4: "čtyř, čtvrt", 5: pát, 9: dev, 10: des, 12: poledn}
  number_labels: verze, verzi, oddíl, kapitola, článek, obrázek, tabulka
  unit_names: {USD: dolar, GBP: "libra, libry, liber"}
  clock_words: hodin, hod
  am_words: ráno, dopoledne
  pm_words: odpoledne, večer
  night_words: noc*

ru:
  length_factor: 1.1
  negations: не, нет, ни, нельзя, никогда, ничего, ничто, никто, никак*, нигде, без
  implicit_negations: >-
    не*, без*, бес*, отсутств*, ошиб*, сбой, отказ*, отключ*, выключ*, отклон*, запре*, избе*, предотвра*, игнор*, пропус*,
    исключ*, кроме, вне, только, лишь, мало, редко, едва, пуст*, плох*, вместо, иначе
  non_negations: >-
    него, нее, неё, ней, несколько, некоторые, необходимо, неделя, недели, безопасности
  negation_exceptions: не только, или нет, тем не менее, пока не, не более, не менее, бы ни
  negative_prefixes: не, без, бес, де
  function_words: и, в, на, не, с, что, для, по, из, к, от, это, этот, как, или, если, но, вы, он, она, мы, был, быть, при, о, у, за
  number_words: >-
    ноль|нуль, один|одна|одно, два|две, три, четыре, пять, шесть, семь, восемь, девять, десять, одиннадцать, двенадцать,
    тринадцать, четырнадцать, пятнадцать, шестнадцать, семнадцать, восемнадцать, девятнадцать, двадцать, тридцать, сорок,
    пятьдесят, шестьдесят, семьдесят, восемьдесят, девяносто, сто, тысяча
  number_stems: {0: "нул, полноч", 1: "одн, перв, единиц", 2: "дв, втор, оба", 3: "тре, трё", 4: чет, 5: пят, 6: шест, 7: "сем, седьм", 8: восьм, 9: девят, 10: десят, 12: полд, 1000: тысяч}
  number_labels: версия, версии, раздел, глава, статья, рисунок, таблица
  unit_names: {area-square-meter: кв. м, USD: доллар, GBP: фунт, RUB: рубл}
  clock_words: час, часа, часов, ч
  am_words: утра, утром
  pm_words: вечера, вечером
  night_words: ночи, ночью, дня

sv:
  length_factor: 1.03
  negations: inte, ej, icke, aldrig, ingen, inget, inga, ingenting, ingenstans, varken, nej
  implicit_negations: >-
    utan*, o*, *lös, *löst, *lösa, *fri, *fritt, miss*, *fel*, sakna*, brist*, inakt*, inkom*, av*, vägra*, neka*, förbj*,
    förhindra*, undvik*, ignorer*, utom, förutom, knappast, sällan, bara, endast, först, tom*, istället, annars
  non_negations: >-
    och, om, oss, också, ord, ordet, objekt, område, olika, ofta, oktober, av, avsluta
  negation_exceptions: inte bara, eller inte, eller ej, inte minst, inte förrän
  negative_prefixes: o, in, av
  function_words: >-
    och, eller, är, var, att, inte, en, ett, den, det, de, denna, detta, du, din, med, för, från, till, på, av, i, om, som,
    kan, har, ska, men, vi, jag, vid, under, all
  number_words: >-
    noll, en|ett, två, tre, fyra, fem, sex, sju, åtta, nio, tio, elva, tolv, tretton, fjorton, femton, sexton, sjutton, arton,
    nitton, tjugo, trettio, fyrtio, femtio, sextio, sjuttio, åttio, nittio, hundra, tusen
  number_stems: {0: midnatt, 1: först, 2: "andra, båda, dubb", 4: fjärde, 6: sjätte, 12: dussin, 24: midnatt}
  number_labels: version, avsnitt, kapitel, artikel, figur, tabell
  unit_names: {USD: dollar, GBP: pund}
  am_words: morgonen, förmiddag*
  pm_words: eftermiddag*, *kväll*
  night_words: natt*

tr:
  length_factor: 1.05
  negations: >-
    değil*, yok, yoktur, hayır, asla, hiçbir*, *mıyor*, *miyor*, *muyor*, *müyor*, *madı, *medi, *maz, *mez, *mayın, *meyin,
    *mayacak*, *meyecek*, *mamış*, *memiş*, *madan, *meden
  implicit_negations: >-
    *ma, *me, *mad*, *med*, *mam*, *mem*, *may*, *mey*, *maz*, *mez*, *mas*, *mes*, *sız*, *siz*, *suz*, *süz*, yok*, hiç, hata*,
    eksik*, dışı*, yasak*, redd*, engel*, önle*, hariç, yanlış*, boş, yalnız*, sadece, yerine, gayri*, ne, kapa*, az
  negation_exceptions: en az, neden, maden
  function_words: >-
    ve, veya, bir, bu, şu, için, ile, değil, yok, var, olarak, olan, da, de, mi, mı, ama, daha, çok, gibi, sonra, önce, her,
    tüm, en, ne, o, on, an, at
  number_words: >-
    sıfır, bir, iki, üç, dört, beş, altı, yedi, sekiz, dokuz, on, on bir, on iki, on üç, on dört, on beş, on altı, on yedi,
    on sekiz, on dokuz, yirmi, otuz, kırk, elli, altmış, yetmiş, seksen, doksan, yüz, bin
  number_stems: {1: "ilk, tek", 2: çift, 4: dörd, 12: öğle}
  number_labels: sürüm, bölüm, madde, şekil, tablo
  unit_names: {USD: dolar, GBP: sterlin}
  am_words: sabah*
  pm_words: öğleden sonra, akşam*, ös
  night_words: gece*

zh:
  has_spaces: false
  length_factor: 0.85
  negations: 不要, 不能, 不会, 不會, 不是, 不可以, 不得, 不应, 不允许, 不支持, 不存在, 没有, 沒有, 无法, 無法, 勿, 从未, 從未, 并非, 并不, 并未, 未能, 尚未
  implicit_negations: 不, 没, 沒, 无, 無, 未, 非, 否, 别, 別, 莫, 禁, 免, 缺, 失, 拒, 难, 難, 错, 錯, 误, 停, 止, 忽, 除, 少, 才, 仅, 只, 空, 零, 毫
  non_negations: 删除, 刪除, 清除, 移除, 未来, 未來, 非常, 空间, 特别, 识别, 类别, 分别, 别人, 免费, 多少, 人才, 无线
  negation_exceptions: 不得不, 是不是, 有没有, 能不能, 会不会, 要不要, 前所未有
  negative_prefixes: 不, 未, 无, 無, 非
  function_words: 的, 了, 是, 在, 这, 這, 请, 請, 您, 你, 我, 他, 们, 們, 个, 和, 或, 不, 有, 将, 已, 为, 吗, 没
  number_words: 零|〇, 一, 二|两|兩, 三, 四, 五, 六, 七, 八, 九, 十, 十一, 十二, 十三, 十四, 十五, 十六, 十七, 十八, 十九, 二十, 三十, 四十, 五十, 六十, 七十, 八十, 九十, 百, 千
  number_stems: {0: 午夜, 0.5: 半, 1: "首, 单", 2: "双, 雙", 12: 中午}
  century_words: 世纪, 世紀
  scale_words: {0: 百分点, 2: 百, 3: 千, 4: "万, 萬", 6: "百万, 百萬", 7: "千万, 千萬", 8: "亿, 億", 10: 百亿, 11: 千亿}
  unit_names: {length-kilometer: 千米, length-meter: 公尺, mass-kilogram: 公斤, mass-tonne: "吨, 噸"}
  unit_linkers: 多, 余, 个, 個
  clock_words: 点, 點, 时, 時
  half_hour_words: 半
  am_words: 上午, 早上, 早晨, 清晨, 凌晨
  pm_words: 下午, 晚, 午后
  night_words: 夜

ja:
  has_spaces: false
  length_factor: 1.4
  negations: ません, ない, なかった, いいえ
  implicit_negations: なし, なく, なけれ, ず, ぬ, な。, 不, 無, 未, 非, 否, 禁, 失敗, 欠, 拒, 除, 以外, 誤, 止, 防, 避, 空, エラー, のみ, だけ, オフ
  non_negations: 削除, 未来, 非常, 無料, 必ず, まず
  negation_exceptions: なければなりません, なければならない, なくてはなりません, ないといけ, かもしれません, かもしれない, すみません, 申し訳ありません, 申し訳ございません, ませんか, 少ない, 危ない, しかありません
  negative_prefixes: 不, 未, 無, 非
  function_words: の, は, を, に, が, で, と, し, す, ま, た, て, な, る, い, 的, 了, 在, 不, 有, 他, 和, 将, 請, 我
  number_words: 零|ゼロ, 一, 二, 三, 四, 五, 六, 七, 八, 九, 十, 十一, 十二, 十三, 十四, 十五, 十六, 十七, 十八, 十九, 二十, 三十, 四十, 五十, 六十, 七十, 八十, 九十, 百, 千
  number_stems: {0.5: 半, 1: "ひと, 最初, 単", 2: "ふた, 両", 12: 正午}
  scale_words: {2: 百, 3: 千, 6: 百万, 7: 千万}
  unit_names: {USD: ドル, GBP: ポンド}
  clock_words: 時
  half_hour_words: 半
  am_words: 午前, 朝
  pm_words: 午後, 夕方, 晩
  night_words: 夜

ko:
  has_spaces: false
  length_factor: 1.3
  negations: 않, 없, 못하, 못했, 못합, 못함, 아니, 아닙, 아닌, 아님, 마세요, 마십시오, 안 함, 안 됩, 안 됨
  implicit_negations: 안, 못, 불, 부, 비, 미, 무, 말, 마, 금지, 실패, 거부, 제외, 누락, 오류, 방지, 해제, 중지, 빈
  negation_exceptions: 아니면, 뿐만 아니라, 잘못, 상관없, 관계없
  negative_prefixes: 불, 비, 미, 무
  function_words: 이, 그, 수, 및, 또는, 있습니다, 없습니다, 합니다, 않습니다, 있는, 대한, 모든, 위해
  number_words: 영, 하나|한, 둘|두, 셋|세, 넷|네, 다섯, 여섯, 일곱, 여덟, 아홉, 열, 열한, 열두, 열세, 열네, 열다섯, 열여섯, 열일곱, 열여덟, 열아홉, 스물|스무, 서른, 마흔, 쉰, 예순, 일흔, 여든, 아흔, 백, 천
  number_stems: {0: 자정, 1: 첫, 12: 정오}
  scale_words: {2: 백, 6: 백만, 7: 천만}
  unit_names: {USD: 달러, GBP: 파운드}
  clock_words: 시
  am_words: 오전, 아침, 새벽
  pm_words: 오후, 저녁
  night_words: 밤
