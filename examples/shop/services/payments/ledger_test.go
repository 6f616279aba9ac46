package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func post(handler http.Handler, body string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest("POST", "/charges", strings.NewReader(body)))
	return response
}

func TestARetryChargesOnce(t *testing.T) {
	handler := http.HandlerFunc(NewLedger().create)
	for try := 0; try < 2; try++ {
		body := post(handler, `{"order_id":"a1","amount_cents":1200}`).Body.String()
		if !strings.Contains(body, `"id":"ch-1"`) {
			t.Fatalf("got %s", body)
		}
	}
}

func TestAChargeNeedsAnAmount(t *testing.T) {
	if code := post(http.HandlerFunc(NewLedger().create), `{"order_id":"a1"}`).Code; code != http.StatusBadRequest {
		t.Fatalf("got %d", code)
	}
}
