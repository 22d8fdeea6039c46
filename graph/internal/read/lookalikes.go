package read

import (
	"regexp"
	"slices"

	"github.com/vyre-runtime/vyre/internal/diag"
)

// This file recognises two unsupported formats whose rows could be mistaken for edges.

// refuseInteractions refuses Cytoscape's SIF and other rows of "SOURCE RELATION TARGET". With numbered
// vertices, such a row would be read as a weighted edge to a vertex with the relation's name.
func (p *parser) refuseInteractions(before *preamble) *diag.Error {
	if p.options.Format != "" {
		return nil
	}
	isInteraction := func(fields [][]byte) bool {
		return len(fields) > 2 && isName(fields[1]) && (p.hasExtension(".sif") || isID(fields[0]) && isID(fields[2]))
	}
	lines := p.lookAhead(maxTitleLines)
	for _, separator := range []byte(before.separatorsToTry()) {
		// A vertex with no edges has a row to itself.
		rows := slices.DeleteFunc(splitRows(lines, separator), func(row sampleRow) bool { return len(row.fields) == 1 })
		if len(rows) == 0 || namesBothEnds(rows[0].fields) {
			continue
		}
		if isInteraction(rows[0].fields) && (sample{rows: rows}).mostRows(isInteraction) {
			return diag.At(p.name, rows[0].number, quoted(rows[0].fields[1])+" could be a vertex, or a relation between its neighbours as in a SIF file",
				"start the file with a header that names its columns, such as source, relation and target; or add --format edges (Options.Format) if it is a vertex")
		}
	}
	return nil
}

// adjacencyListWatcher looks for the signs of an adjacency list, in which each row is a
// vertex and then all its neighbours.
type adjacencyListWatcher struct {
	// isLabelled means that the file's name, or the comment that networkx writes, says that it is one.
	isLabelled bool
	// isRuledOut means that a row is not all ids, or that two rows start with the same one.
	isRuledOut bool
	starts     map[int64]bool

	narrowest, widest int
	// highestEnd is the highest id in the first two columns, and highestLater that in the others.
	highestEnd, highestLater int64
	laterFields              int64
}

var networkxTimestamp = regexp.MustCompile(`^# GMT \w{3} \w{3} +\d+ [\d:]{8} \d{4}$`)

func (w *adjacencyListWatcher) observeLine(raw []byte) (wantsMore bool) {
	const mostRows = 1 << 16
	if w.isRuledOut || len(w.starts) == mostRows || len(raw) > maxLineBytes {
		return false
	}
	text := trim(raw)
	if len(text) == 0 || isComment(text) {
		w.isLabelled = w.isLabelled || networkxTimestamp.Match(text)
		return true
	}
	fields := splitAtAnySeparator(text)
	if w.isLabelled {
		w.widest = max(w.widest, len(fields))
		return w.widest <= 2 // The edge list's reader reads narrower rows correctly, or refuses them.
	}
	if len(fields) == 0 || w.starts == nil && !isID(fields[0]) {
		return true // It is a title.
	}
	w.isRuledOut = !w.addRow(fields)
	return !w.isRuledOut
}

// splitAtAnySeparator splits a row at the first kind of separator that gives several fields.
func splitAtAnySeparator(text []byte) (fields [][]byte) {
	for _, separator := range []byte(separators) {
		fields, _ = appendFields(fields[:0], text, separator)
		if len(fields) > 1 {
			break
		}
	}
	return fields
}

// addRow reports whether the row fits an adjacency list.
func (w *adjacencyListWatcher) addRow(fields [][]byte) bool {
	if w.starts == nil {
		w.starts = map[int64]bool{}
		w.narrowest = len(fields)
	}
	w.narrowest = min(w.narrowest, len(fields))
	w.widest = max(w.widest, len(fields))
	for column, field := range fields {
		id, ok := parseDigits(field)
		if !ok || column == 0 && w.starts[id] {
			return false
		}
		if column == 0 {
			w.starts[id] = true
		}
		if column < 2 {
			w.highestEnd = max(w.highestEnd, id)
		} else {
			w.highestLater = max(w.highestLater, id)
			w.laterFields++
		}
	}
	return true
}

// isLikely reports whether the rows are probably an adjacency list.
func (w *adjacencyListWatcher) isLikely() bool {
	if w.isLabelled {
		return w.widest > 2
	}
	// In an adjacency list the later columns are vertex ids, so they are in the same range as the first
	// two. Timestamps and similar values are not.
	laterAreVertices := w.highestLater <= w.highestEnd+w.laterFields
	return !w.isRuledOut && w.widest > max(w.narrowest, 2) && laterAreVertices
}

const fixAdjacencyList = "an adjacency list is not read, so write one edge on each row, as networkx's write_edgelist does"
