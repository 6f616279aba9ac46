FROM golang:1.24 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -o /payments

FROM scratch
COPY --from=build /payments /payments
CMD ["/payments"]
