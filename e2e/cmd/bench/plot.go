package main

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// The plot's layout, in pixels.
const (
	panelWidth, panelHeight = 230, 220
	panelGap                = 30
	marginLeft, marginTop   = 70, 40
	plotWidth               = marginLeft + 3*(panelWidth+panelGap)
	plotHeight              = marginTop + panelHeight + 75
)

var colours = []string{"#777777", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"}

// plot draws the median time of each kind of change against the number of routes, on logarithmic axes.
func (r *results) plot() string {
	var controllers []string
	low, high := math.Inf(1), math.Inf(-1) // as powers of ten
	for _, row := range r.Rows {
		for _, s := range row.Changes {
			if row.Controller == filesName || s == nil || s.MedianMs == 0 {
				continue
			}
			low, high = min(low, math.Floor(math.Log10(s.MedianMs))), max(high, math.Floor(math.Log10(s.MedianMs))+1)
			if !slices.Contains(controllers, row.Controller) {
				controllers = append(controllers, row.Controller)
			}
		}
	}
	sizes := r.Settings.Routes
	y := func(ms float64) float64 { return marginTop + panelHeight*(high-math.Log10(ms))/(high-low) }

	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12" text-anchor="middle">`, plotWidth, plotHeight)
	draw(`<title>Median time from the API write to the first right answer</title><rect width="100%%" height="100%%" fill="white"/>`)
	for panel, kind := range changeKinds {
		left := float64(marginLeft + panel*(panelWidth+panelGap))
		x := func(routes int) float64 {
			span := max(math.Log(float64(sizes[len(sizes)-1])/float64(sizes[0])), 1e-9)
			return left + 20 + (panelWidth-40)*math.Log(float64(routes)/float64(sizes[0]))/span
		}
		draw(`<text x="%.1f" y="%d" font-weight="bold">%s</text>`, left+panelWidth/2, marginTop-16, kind)
		for power := low; power <= high; power++ {
			level := y(math.Pow(10, power))
			draw(`<path d="M%.1f %.1f h%d" stroke="#dddddd"/>`, left, level, panelWidth)
			if panel == 0 {
				draw(`<text x="%.1f" y="%.1f" text-anchor="end">%g ms</text>`, left-6, level+4, math.Pow(10, power))
			}
		}
		for _, routes := range sizes {
			draw(`<text x="%.1f" y="%d">%d</text>`, x(routes), marginTop+panelHeight+16, routes)
		}
		draw(`<text x="%.1f" y="%d">routes</text>`, left+panelWidth/2, marginTop+panelHeight+34)
		for i, controller := range controllers {
			var points []string
			colour := colours[i%len(colours)]
			for _, routes := range sizes {
				if ms := r.find(controller, routes).change(kind).MedianMs; ms != 0 {
					points = append(points, fmt.Sprintf("%.1f,%.1f", x(routes), y(ms)))
					draw(`<circle cx="%.1f" cy="%.1f" r="3.5" fill="%s"/>`, x(routes), y(ms), colour)
				}
			}
			draw(`<polyline points="%s" fill="none" stroke="%s" stroke-width="2"/>`, strings.Join(points, " "), colour)
		}
	}
	for i, controller := range controllers {
		draw(`<text x="%d" y="%d" text-anchor="start" fill="%s" font-weight="bold">● %s</text>`,
			marginLeft+i*150, plotHeight-14, colours[i%len(colours)], html.EscapeString(controller))
	}
	draw(`</svg>`)
	return svg.String()
}
