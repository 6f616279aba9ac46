package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
)

type Charge struct {
	ID          string `json:"id"`
	OrderID     string `json:"order_id"`
	AmountCents int    `json:"amount_cents"`
}

// Ledger holds one charge per order, so that a retry never charges twice.
type Ledger struct {
	mu      sync.Mutex
	byOrder map[string]Charge
}

func NewLedger() *Ledger {
	return &Ledger{byOrder: map[string]Charge{}}
}

func (l *Ledger) create(w http.ResponseWriter, r *http.Request) {
	var charge Charge
	err := json.NewDecoder(r.Body).Decode(&charge)
	if err != nil || charge.OrderID == "" || charge.AmountCents <= 0 {
		http.Error(w, "a charge needs an order and an amount", http.StatusBadRequest)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, seen := l.byOrder[charge.OrderID]; !seen {
		charge.ID = fmt.Sprintf("ch-%d", len(l.byOrder)+1)
		l.byOrder[charge.OrderID] = charge
	}
	w.Header().Set("Content-Type", "application/json")
	json.NewEncoder(w).Encode(l.byOrder[charge.OrderID])
}
