"""Specs and tuning files as people save them give the clean result, or a message that names the cause."""

import json
import os
import shutil
import unittest

from project import ProjectTest, files_in

KERNEL = {"name": "up", "op": "linear", "weight": "f16", "m": 1, "n": 1024, "k": 64, "input": "f16", "bias": True}
KERNEL |= {"tensors": ["café // /* \\"]}
ENTRY = {"kernel": KERNEL, "target": "sm_80", "m": [1, 1], "route": "plain", "schedule": "warps=2"}
CLEAN = {
    name: json.dumps(root, indent=1, ensure_ascii=False)
    for name, root in [
        ("s.json", {"version": 1, "targets": ["sm_80"], "kernels": [KERNEL]}),
        ("s.tuning.json", {"version": 1, "entries": [ENTRY]}),
    ]
}

# A piece of either file, what stands in its place, and the words of the refusal.
SLIPS = [
    ("1024,", "1024, }", "a trailing comma"),
    ("1024,", "1024, // rows\n}", "a trailing comma"),
    ("1024,", "1024", "a comma is missing"),
    ("1024", "1,024", "a comma in a number"),
    ("1024", "1 024", "a space in a number"),
    ("1024", "1_024", '"1_024" is not a JSON number'),
    ("1024", "0x400", '"0x400" is not a JSON number'),
    ("1024", "01024", '"01024" is not a JSON number'),
    ("1024", "１０２４", '"１" is not ASCII'),
    ("1024", "1024\u200b", r'"\u200b" is not ASCII'),
    (" 1024", "\u00a01024", "a no-break space"),
    (" 1024", "\ufeff1024", "a byte-order mark"),
    ("1024,", "1024, # rows", "starts with //"),
    ("1024,", "1024, /* rows", "never closed"),
    ("1024,", "1024,\n<<<<<<< ours", "a merge conflict"),
    ('"version": 1', '"version": "1"', "without quotes"),
    ("1024", "1024.", '"1024." is not a JSON number'),
    ("café", "a\tb", "a tab"),
    ("café", "\\ud83d", "a bad escape"),
    ('"n"', "n", 'the key "n" needs double quotes'),
    ("true", "True", '"True" is not valid JSON'),
    ('"up"', '"up', "add the missing quote"),
    ('"up",\n', '"up,', "a missing quote"),
    ("1024", "(1024)", "not in ( )"),
    ("café", "C:\\models", "a lone backslash"),
    *(('"up"', quoted, "the wrong kind of quote") for quoted in ("'up'", "“up”", "‘up’", "„up“", "«up»", '"up”')),
    ('"n": ', '"n”: 1, "o": ', "the wrong kind of quote"),
    ("{", "```json\n{", "a Markdown code fence"),
    ("{", "{\\rtf1\\ansi {", "rich text"),
]


class SavedForms(ProjectTest):
    def setUp(self):
        super().setUp()
        self.save()

    def save(self, files=None):
        for name, contents in (CLEAN | (files or {})).items():
            self.write(name, contents)

    def output(self, spec="s.json"):
        shutil.rmtree(self.out, ignore_errors=True)
        self.assertNotIn("warning", self.ptxgen("generate", spec, "-o", "out"))
        return files_in(self.out / os.path.splitext(os.path.basename(spec))[0])

    def assert_refused(self, name, contents, words):
        self.save({name: contents})
        message = self.ptxgen("generate", "s.json", "-o", "out", status=2)
        self.assertIn(f"{name}: ", message)
        self.assertIn(words, message)

    def test_forms_that_mean_the_same(self):
        clean = self.output()
        for name, text in CLEAN.items():
            for form in [
                text.encode("utf-8-sig"),
                text.replace("\n", "\r\n"),
                text.replace("\n", " // it's \"so\r"),
                text.replace("\n ", "/***/\t/*/ ' */"),
                text.replace("é", "\\u00e9").replace("1024", "1.024e3"),
                "// é\n".encode("latin-1") + text.encode() + b"// end",
            ]:
                self.save({name: form})
                self.assertEqual(self.output(), clean, form)
        (self.folder / "s.tuning.json").unlink()
        self.assertNotEqual(self.output(), clean)

    def test_a_string_means_the_same_escaped_or_not(self):
        names = ["é€😀\U0010ffff", '\0\b\f\n\r\t"\\/\x7f']
        for escaped in (True, False):
            self.save({"s.json": json.dumps({"kernels": [KERNEL | {"tensors": names}]}, ensure_ascii=escaped)})
            self.assertEqual(json.loads(self.output()["manifest.json"])["kernels"][0]["tensors"], names)

    def test_other_encodings(self):
        for name, text in CLEAN.items():
            for encoding in ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"):
                self.assert_refused(name, text.encode(encoding), "UTF-16, UTF-32 or not text; save it as UTF-8")
            for encoding in ("latin-1", "mac-roman", "cp850", "gbk"):
                self.assert_refused(name, text.encode(encoding), "not UTF-8")
            for typed in ("“up”", '\u00a0"up"'):
                self.assert_refused(name, text.replace('"up"', typed).encode("cp1252"), "not UTF-8")
            for malformed in (b"\xc0\xaf", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xe2\x82"):
                self.assert_refused(name, text.encode().replace("é".encode(), malformed), "not UTF-8")
            self.assert_refused(name, "\ufeff\r\n", "the file is empty")

    def test_slips(self):
        for name, text in CLEAN.items():
            for piece, typed, words in SLIPS:
                with self.subTest(name=name, typed=typed):
                    self.assert_refused(name, text.replace(piece, typed, 1), words)
            self.assert_refused(name, text + " /* end", "never closed")
            self.assert_refused(name, text + "\x1a", "Ctrl-Z")

    def test_the_place_is_as_an_editor_shows_it(self):
        self.assert_refused("s.json", '\ufeff{"é": [1,]}', "line 1, column 10: ")
        for end in ("\n", "\r\n", "\r"):
            self.assert_refused("s.json", f'{{ /* {end} */{end} "é": 1 "long": 2}}', "line 3, column 9: ")

    def test_paths_with_spaces_and_accents(self):
        clean = self.output()
        for stem in ("mon modèle", "mode\u0300le (1)", "模型 100% {x}", os.fsdecode(b"mod\xe8le")):
            spec = f"{stem}/{stem}.json"
            for name, text in CLEAN.items():
                self.write(f"{stem}/{stem}{name[1:]}", text)
            self.assertEqual(self.output(spec), clean)
            command = ("generate", spec, "-o", f"to {stem}", "--emit", "c", "--depfile", f"{stem}.d")
            self.ptxgen(*command)
            self.ptxgen(*command, "--check")
            for path in self.ptxgen(*command, "--list-outputs").splitlines():
                self.assertTrue((self.folder / path).is_file(), path)
            self.write(spec, "[]")
            self.assertIn(spec, self.ptxgen(*command, status=2))


if __name__ == "__main__":
    unittest.main()
