package main

import (
	"slices"
	"testing"
)

func TestPageLists(t *testing.T) {
	var pages pageList
	if err := pages.Set("7, 2-4"); err != nil || !slices.Equal(pages, []int{7, 2, 3, 4}) {
		t.Errorf("got %v, %v", pages, err)
	}
	for _, list := range []string{"", "0", "3-2", "1-", "-1", "a", "1-99999999"} {
		if pages.Set(list) == nil {
			t.Errorf("%q was taken", list)
		}
	}
}
