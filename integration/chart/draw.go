package main

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// The layout, in pixels.
const (
	width        = 720
	plotLeft     = 210
	plotRight    = 680
	plotTop      = 66
	rowHeight    = 20
	barHeight    = 13
	bottomMargin = 32
)

const (
	fasterColor = "#0969da"
	slowerColor = "#bc4c00"
)

// axis is a logarithmic scale of ratios, from 2^low to 2^high.
type axis struct{ low, high int }

// axisFor returns a scale that holds the ratio 1 and every bar. The bars are sorted.
func axisFor(bars []bar) axis {
	best, worst := bars[0].ratio, bars[len(bars)-1].ratio
	return axis{
		low:  min(-1, int(math.Floor(math.Log2(best)))),
		high: max(1, int(math.Ceil(math.Log2(worst)))),
	}
}

func (a axis) x(ratio float64) float64 {
	share := (math.Log2(ratio) - float64(a.low)) / float64(a.high-a.low)
	return plotLeft + share*(plotRight-plotLeft)
}

// draw returns an SVG picture. Each bar starts at the ratio 1, and extends to the left if
// vyre is faster.
func draw(bars []bar, caption string) string {
	var svg strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	scale := axisFor(bars)
	plotBottom := plotTop + rowHeight*len(bars)

	line(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="12" fill="#1f2328">`,
		width, plotBottom+bottomMargin)
	line(`<rect width="100%%" height="100%%" fill="#ffffff"/>`)
	line(`<text x="16" y="26" font-size="15" font-weight="bold">The CPU device's time divided by PoCL's</text>`)
	line(`<text x="16" y="46" fill="#59636e">Below 1, vyre is faster. The scale is logarithmic. %s.</text>`, html.EscapeString(caption))

	for power := scale.low; power <= scale.high; power++ {
		x := scale.x(math.Exp2(float64(power)))
		color := "#d1d9e0"
		if power == 0 {
			color = "#1f2328"
		}
		line(`<line x1="%.1[1]f" x2="%.1[1]f" y1="%[2]d" y2="%[3]d" stroke="%[4]s"/>`, x, plotTop-4, plotBottom, color)
		line(`<text x="%.1f" y="%d" text-anchor="middle" fill="#59636e">%s</text>`, x, plotBottom+16, tickLabel(power))
	}

	for i, b := range bars {
		top := plotTop + rowHeight*i
		baseline := top + barHeight - 2
		start, end := scale.x(1), scale.x(b.ratio)
		color := fasterColor
		labelX := end - 5
		anchor := "end"
		if b.ratio > 1 {
			color = slowerColor
			labelX = end + 5
			anchor = "start"
		}
		line(`<text x="16" y="%d">%s</text>`, baseline, html.EscapeString(b.kernel))
		line(`<rect x="%.1f" y="%d" width="%.1f" height="%d" fill="%s"/>`, min(start, end), top, math.Abs(end-start), barHeight, color)
		line(`<text x="%.1f" y="%d" text-anchor="%s">%.2f</text>`, labelX, baseline, anchor, b.ratio)
	}
	line(`</svg>`)
	return svg.String()
}

// tickLabel writes a power of two as a whole number or a fraction.
func tickLabel(power int) string {
	if power < 0 {
		return fmt.Sprint("1/", 1<<-power)
	}
	return fmt.Sprint(1 << power)
}
