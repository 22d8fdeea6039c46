package machine

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/vyre-runtime/vyre/internal/ptx"
)

// The limits are CUDA's own defaults.
const (
	consoleBytes = 1 << 20
	maxPrintArgs = 32
)

// Console collects what a launch prints.
type Console struct {
	mu   sync.Mutex
	text []byte
	full atomic.Bool
}

// Text returns the output so far.
func (c *Console) Text() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.text
}

var conversionPattern = regexp.MustCompile(`%([-+ #0]*)(\*|\d*)(\.\*|\.\d*)?(hh|h|ll|l|z|j|t)?([diouxXcspeEfFgGaA%])`)

// printf formats as C does, and returns the number of values that it consumed.
func (c *Console) printf(r *reader, format, values uint64) (taken int) {
	if format == 0 {
		return -1
	}
	if c.full.Load() {
		return 0
	}
	next := func(t ptx.Type) uint64 {
		size := uint64(t.Size())
		address := (values + size - 1) / size * size
		values = address + size
		taken++
		return r.value(address, t)
	}
	number := func(text string) int {
		n, _ := strconv.ParseInt(text, 10, 32) // it saturates, and reads "" as 0
		if text == "*" {
			n = int64(int32(next(ptx.U32)))
		}
		return int(max(min(n, longestText), -longestText))
	}
	line := conversionPattern.ReplaceAllStringFunc(r.text(format, -1), func(text string) string {
		parts := conversionPattern.FindStringSubmatch(text)
		if parts[5] == "%" {
			return "%"
		}
		if taken >= maxPrintArgs {
			return text
		}
		spec := conversion{flags: parts[1], width: number(parts[2]), precision: -1, length: parts[4], verb: parts[5][0]}
		if parts[3] != "" {
			spec.precision = max(number(parts[3][1:]), -1)
		}
		return spec.apply(r, next)
	})

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case r.fault != nil || c.full.Load():
	case len(c.text)+len(line) > consoleBytes:
		c.full.Store(true)
		c.text = append(c.text, "\n[the rest of this launch's output is dropped: it passed 1 MiB]\n"...)
	default:
		c.text = append(c.text, line...)
	}
	return taken
}

type conversion struct {
	flags, length    string
	width, precision int
	verb             byte
}

func (c conversion) has(flag string) bool { return strings.Contains(c.flags, flag) }

func (c conversion) apply(r *reader, next func(ptx.Type) uint64) string {
	switch c.verb {
	case 'c':
		return c.pad("", string([]byte{byte(next(ptx.U32))}), spacesOnly)
	case 's':
		if address := next(ptx.U64); address != 0 {
			return c.pad("", r.text(address, c.precision), spacesOnly)
		}
		return c.pad("", "(null)", spacesOnly)
	case 'p':
		return c.pad("", fmt.Sprintf("%#x", next(ptx.U64)), spacesOnly)
	case 'd', 'i', 'o', 'u', 'x', 'X':
		if c.length == "" || c.length[0] == 'h' {
			return c.integer(next(ptx.U32), 32>>len(c.length))
		}
		return c.integer(next(ptx.U64), 64)
	}
	text := c.float(math.Float64frombits(next(ptx.U64)))
	if c.verb < 'a' {
		return strings.ToUpper(text)
	}
	return text
}

func (c conversion) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case c.has("+"):
		return "+"
	case c.has(" "):
		return " "
	}
	return ""
}

func (c conversion) integer(n uint64, width int) string {
	n <<= 64 - width
	var prefix string
	if c.verb == 'd' || c.verb == 'i' {
		prefix = c.sign(int64(n) < 0)
		if int64(n) < 0 {
			n = -n
		}
	}
	n >>= 64 - width
	verb := map[byte]string{'d': "d", 'i': "d", 'u': "d", 'o': "o", 'x': "x", 'X': "X"}[c.verb]
	precision := c.precision
	if precision < 0 {
		precision = 1
	}
	digits := fmt.Sprintf("%.*"+verb, precision, n)
	switch {
	case !c.has("#") || verb == "d":
	case verb == "o" && !strings.HasPrefix(digits, "0"):
		prefix = "0"
	case verb != "o" && n != 0:
		prefix = "0" + verb
	}
	return c.pad(prefix, digits, c.precision < 0)
}

func (c conversion) float(x float64) string {
	sign := c.sign(math.Signbit(x))
	verb := c.verb | 0x20 // in lower case
	precision := c.precision
	x = math.Abs(x)
	switch {
	case x != x:
		return c.pad(sign, "nan", spacesOnly)
	case math.IsInf(x, 0):
		return c.pad(sign, "inf", spacesOnly)
	case verb == 'a':
		// Go gives the exponent two digits, and C no more than it needs.
		digits, exponent, _ := strings.Cut(strconv.FormatFloat(x, 'x', precision, 64), "p")
		n, _ := strconv.Atoi(exponent)
		return c.pad(sign+"0x", fmt.Sprintf("%sp%+d", digits[2:], n), zerosIfFlagged)
	case precision < 0:
		precision = 6
	}
	format := "%.*" + string(verb)
	if c.has("#") {
		format = "%#.*" + string(verb)
	}
	return c.pad(sign, fmt.Sprintf(format, precision, x), zerosIfFlagged)
}

// These are the values of pad's last argument.
const zerosIfFlagged, spacesOnly = true, false

// pad fills a conversion out to its width.
func (c conversion) pad(prefix, body string, mayUseZeros bool) string {
	missing := max(max(c.width, -c.width)-len(prefix)-len(body), 0)
	switch {
	case c.has("-") || c.width < 0:
		return prefix + body + strings.Repeat(" ", missing)
	case c.has("0") && mayUseZeros:
		return prefix + strings.Repeat("0", missing) + body
	}
	return strings.Repeat(" ", missing) + prefix + body
}
