package ptx

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/vyre-runtime/vyre/internal/diag"
)

// maxNesting bounds braces, brackets and parentheses.
const maxNesting = 128

// maxTerms bounds instructions, operands, initial values and declared names
// together. Each takes far more memory than its text does.
const maxTerms = 1 << 24

const syntaxFix = "correct the PTX, or generate it again with nvcc -ptx"

// parser keeps its first error and from then on sees only the end of the
// text, so that no loop needs to check for failure.
type parser struct {
	lex    lexer
	tok    token
	err    error
	module *Module
	funcs  map[string]*Func
	scope  *scope
	depth  int
	// consumed is where the token before tok ends.
	consumed int
	// aliases maps a function that .alias declares to the function with its body. definitions maps an .extern
	// variable to its later definition. externs holds the .extern variables that have no definition yet.
	aliases     map[*Func]*Func
	definitions map[*Var]*Var
	externs     map[string][]*Var
	// termsLeft counts down from maxTerms.
	termsLeft int
}

// Parse reads a module. Its errors are of type *diag.Error.
func Parse(file, text string) (*Module, error) { return parse(file, text, maxTerms) }

func parse(file, text string, terms int) (*Module, error) {
	text, err := Clean(file, text)
	if err != nil {
		return nil, err
	}
	p := &parser{
		lex:         lexer{text: text, line: 1},
		module:      &Module{File: file, AddressSize: 64},
		funcs:       map[string]*Func{},
		scope:       &scope{},
		aliases:     map[*Func]*Func{},
		definitions: map[*Var]*Var{},
		externs:     map[string][]*Var{},
		termsLeft:   terms,
	}
	p.advance()
	p.header()
	for p.tok.kind != endOfText {
		p.topLevel()
	}
	if p.err != nil {
		return nil, p.err
	}
	p.resolveAliases()
	return p.module, nil
}

func (p *parser) advance() token {
	t := p.tok
	if p.err == nil {
		p.consumed = p.lex.pos
		p.tok = p.lex.next()
	}
	return t
}

func (p *parser) failAt(line int, message, fix string) {
	if p.err == nil {
		p.err = diag.At(p.module.File, line, message, fix)
		p.tok = token{kind: endOfText, line: line}
	}
}

func (p *parser) unexpected(want string) {
	p.failAt(p.tok.line, fmt.Sprintf("expected %s, found %s", want, p.tok), syntaxFix)
}

func (p *parser) accept(text string) bool {
	if p.tok.text != text {
		return false
	}
	p.advance()
	return true
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.unexpected(strconv.Quote(text))
	}
}

func (p *parser) name() string {
	if p.tok.kind != word {
		p.unexpected("a name")
	}
	return p.advance().text
}

// count reads a size or a count, from 0 to maxElements.
func (p *parser) count() int {
	line := p.tok.line
	n := p.integer(p.unary)
	if n > maxElements {
		p.failAt(line, fmt.Sprintf("the number %d is out of range", int64(n)), fmt.Sprintf("use one from 0 to %d", maxElements))
		return 0
	}
	return int(n)
}

func (p *parser) countTerm() {
	p.termsLeft--
	if p.termsLeft < 0 {
		p.failAt(p.tok.line, fmt.Sprintf("the PTX has more than %d instructions, operands and values", maxTerms),
			"compile the kernel in a module of its own, and pass large tables as buffers")
	}
}

// nest runs parse one level deeper.
func (p *parser) nest(parse func()) {
	p.depth++
	if p.depth > maxNesting {
		p.failAt(p.tok.line, fmt.Sprintf("the PTX nests more than %d deep", maxNesting), "flatten it")
	} else {
		parse()
	}
	p.depth--
}

// commaList parses items up to and including the closing token.
func (p *parser) commaList(closing string, item func()) {
	if p.accept(closing) {
		return
	}
	p.nest(func() {
		for item(); p.accept(","); {
			item()
		}
	})
	p.expect(closing)
}

func (p *parser) skipLine() {
	for line := p.tok.line; p.tok.line == line && p.tok.kind != endOfText; {
		p.advance()
	}
}

// skipPast discards tokens up to and including the closing one.
func (p *parser) skipPast(closing string) {
	for p.tok.text != closing && p.tok.kind != endOfText {
		p.advance()
	}
	p.expect(closing)
}

func (p *parser) header() {
	if !p.accept(".version") {
		p.failAt(p.tok.line, fmt.Sprintf("PTX starts with .version, but this starts with %s", p.tok),
			"use the output of nvcc -ptx")
	}
	majorText, minorText, _ := strings.Cut(p.tok.text, ".")
	major, majorErr := strconv.ParseUint(majorText, 10, 8)
	minor, minorErr := strconv.ParseUint(minorText, 10, 6)
	if majorErr != nil || minorErr != nil {
		p.unexpected("a version such as 8.0")
	}
	p.advance()
	p.module.Version = int(major*100 + minor)

	line := p.tok.line
	p.expect(".target")
	for more := true; more; more = p.accept(",") {
		name := p.name()
		family, digits, _ := strings.Cut(name, "_")
		n, err := strconv.ParseUint(strings.TrimRight(digits, "af"), 10, 16)
		if err == nil && (family == "sm" || family == "compute") {
			p.module.Target, p.module.TargetName = int(n), name
		}
	}
	if p.module.Target == 0 {
		p.failAt(line, ".target names no architecture", "name one, such as sm_80")
	}
	p.module.HeaderEnd = p.consumed
}

func (p *parser) topLevel() {
	extern := false
	for p.tok.text == ".visible" || p.tok.text == ".weak" || p.tok.text == ".common" || p.tok.text == ".extern" {
		extern = p.advance().text == ".extern" || extern
	}
	switch {
	case p.accept(".address_size"):
		p.module.AddressSize = p.count()
		if len(p.module.Funcs) == 0 && len(p.module.Vars) == 0 {
			p.module.HeaderEnd = p.consumed
		}
	case p.tok.text == ".entry" || p.tok.text == ".func":
		p.function()
	case p.atDeclaration():
		for _, v := range p.declaration() {
			v.Extern = extern
			p.addToModule(v)
		}
	case p.accept(".alias"):
		p.alias()
	case p.accept(".section"):
		p.skipPast("}")
	case p.tok.kind == directive || p.tok.text == "@":
		p.skipDirective()
	default:
		p.unexpected("a directive such as .entry")
	}
}

// skipDirective passes over a directive that does not change what code does.
func (p *parser) skipDirective() {
	switch p.tok.text {
	case ".pragma", ".calltargets", ".callprototype":
		p.skipPast(";")
	case ".loc", ".file":
		// Another statement may follow on the same line.
		p.advance()
		for p.tok.kind == number || p.tok.kind == quoted || p.tok.text == "," || p.tok.text == "+" ||
			p.tok.text == "inlined_at" || p.tok.text == "function_name" {
			if p.advance().text == "function_name" {
				p.advance()
			}
		}
	default:
		p.skipLine()
	}
}
