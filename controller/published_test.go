package controller

import (
	"regexp"
	"strings"
	"testing"
)

// A Secret keeps its name when its content changes, so the list of files does not tell.
func TestAFollowerAdoptsASecretFileThatAloneHasChanged(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	first := s.install()
	s.apply(strings.Replace(library, "  haproxyConfig:", `    rule-stamp:
      template: |
        {%%
        due, stamp := "stamp-", currentSensitiveFiles["stamp"]
        for _, page := range resources.pages.List() { due += page.data["round"] }
        if stamp < due { stamp = sprintf("%s-%d", due, now().UnixNano()) }
        %%}
        # {{ stamp }} is in {{ fileRegistry.Register("secret", "stamp", stamp) }}
  haproxyConfig:`, 1), "greeting", "stamped")
	s.serves("/", "stamped")
	second := s.run("second", "")
	s.until(second.page("/readyz"), "^200 ")

	for _, round := range []string{"1", "2", "3"} {
		s.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {page: "yes"}}, data: {text: same, round: "` + round + `"}}`)
		stamp := `stamp-` + round + `-\d+`
		s.until(first.page("/debug/vars/rendered"), stamp)
		s.until(second.page("/debug/vars/rendered"), regexp.MustCompile(stamp).FindString(first.page("/debug/vars/rendered")()))
	}
}
