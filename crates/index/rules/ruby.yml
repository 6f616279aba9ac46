# Rails, Sinatra and Grape.
languages: [ruby]
frameworks:
  Rails: [rails]
  Sinatra: [sinatra]
  Grape: [grape]
when: [routes.draw, resources, Grape]
rules:
  - { gives: route, call: &verbs 'get|post|put|patch|delete|match', file: routes, not_receiver: '.', name: '0|$key', method: via|$name }
  - { gives: route, call: *verbs, when: ['" do', "' do", '") do', "') do", Grape], not_receiver: '.', has: $handler, name: "0|''", method: $name }
  - gives: route
    call: resources
    file: routes
    name: '0'
    actions: { index: GET, create: POST, show: 'GET /:id', update: 'PUT,PATCH /:id', destroy: 'DELETE /:id' }
  - { gives: route, call: resource, file: routes, name: '0', actions: { show: GET, create: POST, update: 'PUT,PATCH', destroy: DELETE } }
  - { gives: scope, call: resources, file: routes, name: "0+'/:id'" }
  - { gives: scope, call: collection, file: routes, name: "'..'" }
  - { gives: scope, call: 'namespace|scope|resource', not_receiver: '.', has: $handler, name: 'path|0' }
  - { gives: call, call: 'Get|Post|Put|Patch|Delete', receiver: 'Net::HTTP', when: ['Net::HTTP'], name: '0', method: $name }
examples:
  - file: config/routes.rb
    code: |
      Rails.application.routes.draw do
        namespace :api do
          resources :orders, only: %i[index show] do
            member { post :cancel }
            collection { get 'search' }
          end
          get 'status' => 'status#show'
        end
      end
    finds: ['route GET /api/orders', 'route GET /api/orders/{id}', 'route POST /api/orders/{id}/cancel', 'route GET /api/orders/search', 'route GET /api/status']
  - file: app.rb
    code: |
      post "/mail/:id" do
        params.get("id")
      end
    finds: ['route POST /mail/{id}']
