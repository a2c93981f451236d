# What a term's neighbours must agree with, by base language. Each list is a string of lowercase words.
# A term that is inserted into a language without `determiners` gets a warning, unless `is_invariant` is set.

en:
  # Replacing a noun can only affect these.
  is_invariant: true
  sound_dependent_words: a an
  # A source term is a verb after a modal, or between a clause opener and an object.
  modals: please cannot could might must shall should would
  clause_openers: to and or then not can will may you we they t first now also
  object_openers: the a an your my our their his her its this these those all any it them
id: {is_invariant: true}
ja: {is_invariant: true}
km: {is_invariant: true}
lo: {is_invariant: true}
ms: {is_invariant: true}
th: {is_invariant: true}
vi: {is_invariant: true}
zh: {is_invariant: true}

de:
  # Each paradigm has the nominative, accusative, dative and genitive of each noun class. `-` is no ending.
  determiners:
    - stems: d
      adjectives: weak
      endings: {masculine: er en em es, feminine: ie ie er er, neuter: as as em es, plural: ie ie en er}
    - stems: dies jen jed welch solch manch all beid sämtlich
      adjectives: weak
      endings: {masculine: er en em es, feminine: e e er er, neuter: es es em es, plural: e e en er}
    - stems: ein kein mein dein sein ihr unser
      adjectives: mixed
      endings: {masculine: "- en em es", feminine: e e er er, neuter: "- - em es", plural: e e en er}
    - stems: "-"  # no determiner
      adjectives: strong
      endings: {masculine: "- - - -", feminine: "- - - -", neuter: "- - - -", plural: "- - - -"}
  adjective_endings:
    weak: {masculine: e en en en, feminine: e e en en, neuter: e e en en, plural: en en en en}
    mixed: {masculine: er en en en, feminine: e e en en, neuter: es es en en, plural: en en en en}
    strong: {masculine: er en em en, feminine: e e er er, neuter: es es em en, plural: e e en er}
  all_adjective_endings: e em en er es
  # Noun endings by class and case: the first pattern that matches the end of the noun gives the ending.
  noun_endings:
    masculine: &genitive_singular
      genitive: {nis: ses, "[aeiou]us|mus|tus|dus|kus": "", "s|ß|x|z|sch": es, ".": s}
    neuter: *genitive_singular
    plural:
      dative: {"e|el|er": "n"}
  contractions: {am: an dem, beim: bei dem, im: in dem, ins: in das, vom: von dem, zum: zu dem, zur: zu der}
  # Words before a noun that agree with it, but that no paradigm covers.
  other_determiners: >-
    ans aufs durchs fürs übers ums überm unterm hinterm vorm euer eure euren eurem eurer eures derselbe dieselbe
    dasselbe denselben demselben derselben desselben dieselben
  prepositions:
    accusative: an auf bis durch für gegen hinter in neben ohne über um unter vor zwischen
    dative: ab an auf aus außer bei gemäß hinter in mit nach neben seit über unter von vor zu zwischen
    genitive: anhand anstelle aufgrund außerhalb innerhalb mithilfe mittels oberhalb trotz unterhalb während wegen
  conjunctions: als
  subject_pronouns: sie ich du wir man er
  # An initial noun phrase before one of these is the subject.
  subject_verbs: >-
    ist war wird wurde kann konnte muss darf soll sollte hat enthält existiert zeigt läuft bleibt benötigt erfordert
  # Words that end like an inflected adjective.
  uninflected_words: sie bitte oder wie aber hier immer wieder heute gerade sowie es er ihnen je oben unten leider
  relative_pronouns: der die das den dem dessen deren welche welcher welches welchen welchem
  anaphors: >-
    er sie es ihn ihm ihr sein seine seinen seinem seiner seines ihre ihren ihrem ihrer ihres dessen deren diese
    dieser dieses diesen diesem
  infinitive_endings: en eln ern
  # Endings that derive a word, and so are not the second part of a compound.
  derivational_suffixes: al bar chen haft ier ieren iert ierung ion isch lein lich los ung
  # Nouns by class and plural ending, and `singular/plural` for the others. A compound has the class of its last part,
  # and an entry that starts with `-` is a suffix. `?` stands for no regular plural.
  nouns:
    masculine:
      "": >-
        absender adapter anbieter anwender auslöser benutzer betrachter bezeichner browser computer
        container daumen drucker eigentümer empfänger entwickler fahrer fehler filter finger halter händler
        hersteller inhaber kalender knoten kopfhörer körper lautsprecher lehrer leser manager mitarbeiter
        nutzer ordner parameter partner pinsel player puffer rahmen rechner regler reiter router scanner schalter
        schatten schlüssel schüler sender server speicher spieler stapel stecker teilnehmer timer titel träger treffer
        treiber trenner verteiler wagen winkel zähler zeiger artikel besitzer behälter spiegel
      e: >-
        abschnitt aufruf befehl begriff beleg bereich bericht besuch betreff bildschirm brief dialog
        dienst effekt erfolg export freund hinweis import inhalt kommentar kontakt kurs monat monitor ort pfad
        pfeil preis prozess punkt rabatt schritt stift stil tarif termin text tisch versuch verweis weg
        wert zugriff zweig
      s: akku button chat chip clip code cursor download job link port start tab test tipp upload zoom cache
      en: administrator autor editor faktor motor operator prozessor sensor typ
      irregular: >-
        abstand/abstände absatz/absätze anhang/anhänge anschluss/anschlüsse auftrag/aufträge ausdruck/ausdrücke
        baum/bäume beitrag/beiträge betrag/beträge block/blöcke eintrag/einträge entwurf/entwürfe gang/gänge
        grund/gründe index/indizes kanal/kanäle knopf/knöpfe kopf/köpfe korb/körbe lauf/läufe modus/modi plan/pläne
        platz/plätze rand/ränder raum/räume satz/sätze schlag/schläge stand/stände status/status ton/töne
        verlauf/verläufe vertrag/verträge zug/züge gast/gäste sprung/sprünge schwung/schwünge
      "?": schutz verkehr versand
    feminine:
      "n": >-
        ablage achse adresse anfrage anlage anzeige aufgabe aufnahme ausgabe ausnahme bühne domäne ebene ecke eingabe
        farbe fläche folie formel frage freigabe gabe größe gruppe hilfe kachel karte kette klasse
        konsole kurve lampe leiste linie liste mappe marke maschine maske methode nummer palette patrone platte probe
        quelle regel reihe rolle route schleife seite skizze spalte sprache stelle stufe suche tabelle taste variable
        vorlage warteschlange weise woche zeile zelle kopie kategorie galerie batterie richtlinie hierarchie serie
      en: >-
        ansicht antwort art datei figur form gebühr nachricht notiz person pflicht schicht schrift signatur spur struktur
        tastatur uhr übersicht vorschau wahl zahl zeit bibliothek grafik statistik reparatur korrektur
        -enz -heit -ion -keit -schaft -tät -ung
      s: app cloud e-mail kamera mail site url website
      irregular: bank/banken firma/firmen hand/hände maus/mäuse wand/wände box/boxen
      "?": hardware software
    neuter:
      "": >-
        fenster kabel kapitel kürzel lesezeichen mittel muster raster register verfahren zeichen
        zimmer guthaben unternehmen -lein kästchen
      e: >-
        angebot archiv argument attribut dokument element format formular gerät gespräch diagramm jahr
        konzept laufwerk mikrofon modell modul netz netzwerk objekt paket papier portal problem
        produkt profil programm projekt protokoll recht segment signal skript spiel symbol system telefon werkzeug
        zertifikat ziel stück
      er: bild feld licht mitglied
      s: >-
        abo abonnement backup büro dashboard design display feature foto handy icon layout logo menü plugin plug-in
        smartphone tablet team ticket tool update upgrade video widget
      irregular: >-
        album/alben blatt/blätter buch/bücher datum/daten ereignis/ereignisse ergebnis/ergebnisse fach/fächer
        haus/häuser konto/konten land/länder medium/medien rad/räder schema/schemata thema/themen
        verzeichnis/verzeichnisse wort/wörter zentrum/zentren verhältnis/verhältnisse stadion/stadien
