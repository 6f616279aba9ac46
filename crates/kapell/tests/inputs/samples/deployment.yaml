# Crème
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      containers:
        - name: web
          image: shop/web
          env:
            - name: STOCK_URL
              value: http://orders:8080
