package syntax

import (
	"bytes"
	"path"
	"strings"
	"sync"
)

// A family says what the words between a language's spans are.
type family int

const (
	code family = iota
	settings
	markup
	prose
)

type language struct {
	family   family
	spans    []span // the first that opens wins
	words    map[string]Class
	caseless bool
}

func languageOf(name string, text []byte) *language {
	name = strings.ToLower(path.Base(name))
	keys := []string{name, strings.TrimPrefix(path.Ext(name), ".")}
	if first, _, _ := bytes.Cut(text, []byte("\n")); bytes.HasPrefix(first, []byte("#!")) {
		for word := range strings.FieldsSeq(string(first)) {
			keys = append(keys, path.Base(word))
		}
	}
	for _, key := range keys {
		if found := languages()[key]; found != nil {
			return found
		}
	}
	return nil
}

// languages maps a file's name, its extension or its interpreter to its language.
var languages = sync.OnceValue(func() map[string]*language {
	all := map[string]*language{}
	add := func(names string, family family, keywords string, spans ...span) *language {
		l := &language{family: family, spans: spans, words: map[string]Class{}}
		for word := range strings.FieldsSeq("true false null nil None True False undefined NULL nullptr iota this self") {
			l.words[word] = Constant
		}
		for word := range strings.FieldsSeq(keywords) {
			l.words[word] = Keyword
		}
		for name := range strings.FieldsSeq(names) {
			all[name] = l
		}
		return l
	}
	toEnd := func(open string) span { return span{class: Comment, open: open, raw: true} }
	block := func(open, end string) span {
		return span{class: Comment, open: open, close: end, raw: true, long: true}
	}
	long := func(quote string) span { return span{class: String, open: quote, close: quote, long: true} }
	var (
		slashes, stars, hash = toEnd("//"), block("/*", "*/"), toEnd("#")
		double, single       = span{class: String, open: `"`, close: `"`}, span{class: String, open: "'", close: "'"}
		character            = span{class: String, open: "'", close: "'", most: 5}
		atLineStart          = span{class: Keyword, open: "#", raw: true}
	)
	const flow = "if else for while do switch case default break continue return "
	const objects = flow + "try catch finally throw new class interface enum extends implements import public private " +
		"protected static abstract super "
	const primitives = "void int long short char float double bool boolean byte "
	add("go", code, "if else for switch case default break continue return chan const defer fallthrough func go goto import "+
		"interface map package range select struct type var",
		slashes, stars, double, single, span{class: String, open: "`", close: "`", raw: true, long: true})
	add("js mjs cjs jsx ts mts cts tsx node", code, objects+"async await const let var function export from of in as type "+
		"typeof instanceof delete yield readonly declare namespace void", slashes, stars, double, single, long("`"))
	add("c h cc cpp cxx hpp hh m mm cu", code, objects+primitives+"auto const constexpr extern goto inline namespace signed "+
		"sizeof struct template typedef typename union unsigned using virtual volatile", slashes, stars, double, single, atLineStart)
	add("java cs kt kts scala swift dart groovy gradle php proto", code, objects+primitives+"package final const var val let "+
		"fun func function def object override struct using namespace async await throws when guard extension protocol "+
		"foreach in is as use message service", slashes, stars, long(`"""`), double, single)
	add("rs zig", code, flow+"as async await const crate dyn enum extern fn impl in let loop match mod move mut pub ref "+
		"static struct trait type unsafe use where var try defer", slashes, stars, long(`"`), character)
	add("py pyi python python3 bzl", code, "if elif else for while break continue return and as assert async await class "+
		"def del except finally from global import in is lambda nonlocal not or pass raise try with yield",
		hash, long(`"""`), long("'''"), double, single)
	add("rb ruby gemfile rakefile ex exs pl perl r jl", code, "if elsif else unless case when while until for do end begin "+
		"rescue ensure return yield def defp defmodule class module require use my sub function and or not in", hash, double, single)
	add("sh bash zsh fish .envrc makefile mk", code, "if then elif else fi for while until do done case esac in function "+
		"return local export set exit", hash, double, span{class: String, open: "'", close: "'", raw: true})
	add("dockerfile containerfile", code, "FROM RUN CMD COPY ADD ENV ARG WORKDIR USER EXPOSE ENTRYPOINT VOLUME LABEL AS",
		hash, double, single)
	add("lua", code, "if then elseif else for while repeat until do end function local return break and or not in",
		block("--[[", "]]"), toEnd("--"), double, single)
	add("hs elm", code, "if then else case of let in where do module import data type class instance deriving",
		block("{-", "-}"), toEnd("--"), double, character)
	add("sql", code, "select from where and or not null insert into values update set delete create alter drop table index "+
		"view join left inner on as group order by having limit primary key references default unique with union",
		toEnd("--"), stars, double, single).caseless = true
	add("json jsonc json5 css scss less", settings, "", stars, double, single)
	add("yaml yml toml ini cfg conf tf env properties nix .gitignore", settings, "", hash, long(`"""`), double, single)
	add("html htm xml svg vue svelte", markup, "", block("<!--", "-->"), double, single)
	add("md markdown mdx", prose, "", span{class: String, open: "```", close: "```", raw: true, long: true},
		span{class: String, open: "`", close: "`", raw: true}, atLineStart)
	return all
})
