package read

import "github.com/vyre-runtime/vyre/internal/diag"

// isProblemLine matches "p sp 3353 8870", even if its numbers are wrong.
func isProblemLine(words [][]byte) bool {
	return len(words) >= 2 && string(words[0]) == "p" && (string(words[1]) == "sp" || len(words) == 4 && isNumber(words[2]))
}

func isArcLine(words [][]byte) bool {
	return len(words) == 4 && string(words[0]) == "a" && isID(words[1]) && isID(words[2])
}

// dimacs reads from the problem line, which is the current one, to the end.
func (p *parser) dimacs() *diag.Error {
	if len(p.fields) != 4 {
		return p.errorf(`write it as "p sp VERTICES ARCS"`, "the problem line %s is malformed%s", quoted(p.text), p.truncationHint())
	}
	form := "a FROM TO WEIGHT"
	switch string(p.fields[1]) {
	case "sp":
		p.builder.Weighted = !p.options.Unweighted
	case "edge", "col":
		form = "e FROM TO"
		p.builder.Undirected = true
	default:
		return p.errorf(`give a file of the problem "sp" or "edge"`, "the DIMACS problem %s cannot be read", quoted(p.fields[1]))
	}
	vertices, err := p.parseCount(p.fields[2])
	if err != nil {
		return err
	}
	arcs, err := p.parseCount(p.fields[3])
	if err != nil {
		return err
	}
	s, err := p.declare(vertices, arcs)
	words := len(appendWords(nil, []byte(form)))
	for err == nil && p.next() {
		if p.text[0] == 'c' || isComment(p.text) {
			continue
		}
		p.splitWords()
		if len(p.fields) != words || string(p.fields[0]) != form[:1] {
			return p.errorf(`write it as "`+form+`", or start it with c`, "the line %s is malformed%s", quoted(p.text), p.truncationHint())
		}
		weight := 1.0
		if words == 4 {
			weight, err = p.weight(p.fields[3])
		}
		if err == nil {
			err = p.addEntry(s, p.fields[1:], weight)
		}
	}
	if err != nil {
		return err
	}
	return p.checkComplete(s)
}
