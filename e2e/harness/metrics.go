package harness

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// Metrics holds a scrape: the value of each series, by its name and labels as they were printed.
type Metrics map[string]float64

// Scrape reads /metrics at host:port.
func Scrape(ctx context.Context, address string) (Metrics, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", req.URL, resp.Status)
	}
	metrics := Metrics{}
	lines := bufio.NewScanner(resp.Body)
	for lines.Scan() {
		line := lines.Text()
		if space := strings.LastIndexByte(line, ' '); space > 0 && line[0] != '#' {
			if metrics[line[:space]], err = strconv.ParseFloat(line[space+1:], 64); err != nil {
				return nil, err
			}
		}
	}
	return metrics, lines.Err()
}

// Sum adds up the series of one name.
func (m Metrics) Sum(name string) float64 {
	var sum float64
	for series, value := range m {
		if before, _, _ := strings.Cut(series, "{"); before == name {
			sum += value
		}
	}
	return sum
}
